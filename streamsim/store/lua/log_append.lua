-- Log entries, unless this very write has been logged already.
-- KEYS: the log, the space's meta hash
-- ARGV: the writer's lane, and the write's number in it; the events that are packed beyond one an
-- entry; then each entry, as a count of words and the words
-- Returns: the position of the last entry or, if they were there already, of the log's last.
local logged = redis.call('HGET', KEYS[2], ARGV[1]) or '0'
if tonumber(logged) >= tonumber(ARGV[2]) then
  redis.pcall('HINCRBY', KEYS[2], ARGV[1], 0) -- so that a WAIT after this has a write to wait for
  local info = redis.call('XINFO', 'STREAM', KEYS[1])
  for i = 1, #info, 2 do
    if info[i] == 'last-generated-id' then return info[i + 1] end
  end
end
local position, at = nil, 4
while at <= #ARGV do
  position = redis.call('XADD', KEYS[1], '*', unpack(ARGV, at + 1, at + ARGV[at]))
  at = at + ARGV[at] + 1
end
redis.call('HINCRBY', KEYS[2], ARGV[1], string.format('%d', ARGV[2] - logged))
if ARGV[3] ~= '0' then redis.call('HINCRBY', KEYS[2], 'packed', ARGV[3]) end
return position
