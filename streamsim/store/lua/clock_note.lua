-- Note the time at which a stretch of the log was first read.
-- KEYS: the clock, a stream in which each note is for the entries up to its own id
-- ARGV: the stretch's first position, its last, and how many entries it has
-- Returns: the notes that cover it.
-- When memory is full, a script may go on writing only if its first write cannot take any.
redis.call('XTRIM', KEYS[1], 'MINID', 0)
if #redis.call('XRANGE', KEYS[1], ARGV[2], '+', 'COUNT', 1) == 0 then
  local now = redis.call('TIME')
  redis.call('XADD', KEYS[1], ARGV[2], 'ms', now[1] .. string.format('%03d', math.floor(now[2] / 1000)))
end
return redis.call('XRANGE', KEYS[1], ARGV[1], '+', 'COUNT', ARGV[3])
