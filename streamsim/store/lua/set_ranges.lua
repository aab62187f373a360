-- SETRANGE at many places, with one reply for the worker to read instead of two for each.
-- KEYS: the string
-- ARGV: the offsets, and then what goes at each
local call, key, words, count = redis.call, KEYS[1], ARGV, #ARGV / 2
for i = 1, count do call('SETRANGE', key, words[i], words[count + i]) end
