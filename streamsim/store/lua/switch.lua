-- Make a new generation the space's own, unless the space has changed meanwhile.
-- KEYS: the space's meta hash
-- ARGV: the definition that is expected, or '' for none; the new one
-- Returns: 1 if the new one is in place, else 0.
local current = redis.call('HGET', KEYS[1], 'definition') or ''
if current == ARGV[2] then return 1 end
if current ~= ARGV[1] then return 0 end
redis.call('HSET', KEYS[1], 'definition', ARGV[2])
if current ~= '' then redis.call('HSET', KEYS[1], 'retired', current) end
return 1
