-- Log entries and note how far their source has come, unless another process has moved it on.
-- KEYS: the log, the space's meta hash
-- ARGV: the field that holds the source's version, and the version expected; a count of fields,
-- and each with its increment; then each entry, as a count of words and the words
-- Returns: 1 if it was all written, 0 if nothing was.
if (redis.call('HGET', KEYS[2], ARGV[1]) or '0') ~= ARGV[2] then return 0 end
local last_increment = 3 + 2 * ARGV[3]
-- The entries go first, so that a script that fails halfway can repeat events but not lose them.
local at = last_increment + 1
while at <= #ARGV do
  redis.call('XADD', KEYS[1], '*', unpack(ARGV, at + 1, at + ARGV[at]))
  at = at + ARGV[at] + 1
end
for i = 4, last_increment, 2 do redis.call('HINCRBY', KEYS[2], ARGV[i], ARGV[i + 1]) end
return 1
