-- Record why a shard must not go on, and make its readers look again.
-- KEYS: the shard's state, its stamp
-- ARGV: the reason, a new stamp
if redis.call('EXISTS', KEYS[2]) == 0 then return end
-- The first reason stays, unless it turns out that the whole space was lost.
local before = redis.call('HGET', KEYS[1], 'lost') or '0'
if before ~= '0' and ARGV[1] ~= '$SPACE_LOST' then return end
-- When memory is full, a script may go on writing only if its first write cannot take any.
redis.call('HDEL', KEYS[1], 'lost')
redis.call('HSET', KEYS[1], 'lost', ARGV[1])
redis.call('SET', KEYS[2], ARGV[2])
