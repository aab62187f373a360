-- Set a space's definition, unless another process has changed it first.
-- KEYS: the space's meta hash
-- ARGV: the definition that is expected, or '' for none; the new one
-- Returns: the definition that it now has, or '' for none.
local current = redis.call('HGET', KEYS[1], 'definition') or ''
if current ~= ARGV[1] then return current end
-- When memory is full, a script may go on writing only if its first write cannot take any.
if current ~= '' then redis.call('HDEL', KEYS[1], 'definition') end
redis.call('HSET', KEYS[1], 'definition', ARGV[2])
if current == '' then redis.call('HSET', KEYS[1], 'upgraded', 1) end
return ARGV[2]
