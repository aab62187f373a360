-- Extend a lease, or give it up with a length of 0.
-- KEYS: the lease, the shard's state
-- ARGV: the holder's token, the lease's length in ms
-- Returns: 1 if the caller still owns the shard, else 0.
if redis.call('HGET', KEYS[2], 'owner') ~= ARGV[1] then return 0 end
-- Unlike SET, PEXPIRE works when memory is full.
if redis.call('PEXPIRE', KEYS[1], ARGV[2]) == 0 and ARGV[2] ~= '0' then
  redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
end
return 1
