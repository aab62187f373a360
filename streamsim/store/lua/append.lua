-- APPEND to many strings. As one command, this costs the worker far less to send and to confirm.
-- KEYS: the strings
-- ARGV: the additions, end to end; and where each one ends, as four bytes
local call, byte, sub = redis.call, string.byte, string.sub
local keys, additions, ends, start = KEYS, ARGV[1], ARGV[2], 1
for i = 1, #keys do
  local a, b, c, d = byte(ends, 4 * i - 3, 4 * i)
  local stop = a + b * 256 + c * 65536 + d * 16777216
  call('APPEND', keys[i], sub(additions, start, stop))
  start = stop + 1
end
