#!lua flags=allow-oom
-- Run commands as a transaction would, although memory is full.
-- KEYS: for a slice, the shard's state; then all that the commands use
-- ARGV: for a slice, the owner and the serial that the state must have, else '' twice; then each
-- command, as a count of words and the words
-- Returns: their replies, or nil if the state has another owner or serial, or has halted.
if ARGV[1] ~= '' then
  local owner, serial, halted = unpack(redis.call('HMGET', KEYS[1], 'owner', 'serial', 'lost'))
  if owner ~= ARGV[1] or (serial or '0') ~= ARGV[2] or (halted or '0') ~= '0' then return nil end
end
local replies, at = {}, 3
while at <= #ARGV do
  replies[#replies + 1] = redis.pcall(unpack(ARGV, at + 1, at + ARGV[at]))
  at = at + ARGV[at] + 1
end
return replies
