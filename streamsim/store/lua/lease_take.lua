-- Take a shard's lease if it is free, and with it the right to commit.
-- KEYS: the lease, the shard's state, its stamp
-- ARGV: the taker's token, the lease's length in ms, 1 to take it even if it is held
-- Returns: the state, or nil if the lease is held or the shard is retired.
local holder = ARGV[3] == '0' and redis.call('GET', KEYS[1])
if (holder and holder ~= ARGV[1]) or redis.call('EXISTS', KEYS[3]) == 0 then return nil end
-- When memory is full, a script may go on writing only if its first write cannot take any.
redis.call('UNLINK', KEYS[1])
redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
redis.call('HSET', KEYS[2], 'owner', ARGV[1])
return redis.call('HGETALL', KEYS[2])
