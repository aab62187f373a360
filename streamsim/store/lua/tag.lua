-- Replace the tags of some ids, in both directions at once.
-- KEYS: the hash from names to their tags, the sorted set of each tag with each of its names
-- ARGV: pairs of a name and its tags, each of which ends with the byte 255
local TAG = '[^\255]+\255'
for i = 1, #ARGV, 2 do
  local name, tags = ARGV[i], ARGV[i + 1]
  for tag in string.gmatch(redis.call('HGET', KEYS[1], name) or '', TAG) do
    redis.call('ZREM', KEYS[2], tag .. name)
  end
  if tags == '' then redis.call('HDEL', KEYS[1], name) else redis.call('HSET', KEYS[1], name, tags) end
  for tag in string.gmatch(tags, TAG) do redis.call('ZADD', KEYS[2], 0, tag .. name) end
end
