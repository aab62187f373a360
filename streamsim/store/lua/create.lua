-- Give a space its first definition, unless it has one.
-- KEYS: the space's meta hash
-- ARGV: the definition
-- Returns: the definition that it now has.
if redis.call('HEXISTS', KEYS[1], 'definition') == 0 then
  redis.call('HSET', KEYS[1], 'definition', ARGV[1], 'upgraded', 1)
end
return redis.call('HGET', KEYS[1], 'definition')
