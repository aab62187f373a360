-- APPEND to many strings, with one reply for the worker to read instead of two for each.
-- KEYS: the strings
-- ARGV: the additions
local call, keys, additions = redis.call, KEYS, ARGV
for i = 1, #keys do call('APPEND', keys[i], additions[i]) end
