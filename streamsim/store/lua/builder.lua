-- Name the one builder, or with '' none.
-- KEYS: the space's meta hash
-- ARGV: the new name; optionally, the name that must be there now
if ARGV[2] and redis.call('HGET', KEYS[1], 'drafted') ~= ARGV[2] then return end
-- When memory is full, a script may go on writing only if its first write cannot take any.
redis.call('HDEL', KEYS[1], 'drafted')
if ARGV[1] ~= '' then redis.call('HSET', KEYS[1], 'drafted', ARGV[1]) end
