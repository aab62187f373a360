-- Trim the log and note how far a shard has come, if its generation is still the one in use.
-- KEYS: the space's meta hash, its pins, its log, its clock
-- ARGV: the definition, the oldest position to keep, the shard's field, its position
-- Returns: 1 if the log was trimmed, else 0.
if redis.call('HGET', KEYS[1], 'definition') ~= ARGV[1] then return 0 end
local pinned = redis.call('EXISTS', KEYS[2]) == 1
-- When memory is full, a script may go on writing only if its first write cannot take any.
for i = 3, 4 do redis.call('XTRIM', KEYS[i], 'MINID', pinned and 0 or ARGV[2]) end
redis.call('HSET', KEYS[1], ARGV[3], ARGV[4])
return pinned and 0 or 1
