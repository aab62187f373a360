-- Make a new generation the space's own, if nothing has overtaken its builder.
-- KEYS: the space's meta hash, its log; then pairs of a drafted key and the key that it replaces
-- ARGV: the builder; the definition that is expected, or '' for none; the new one; the position
-- from which the new generation reads on
-- Returns: 1 if the new one is in place, else 0.
local current = redis.call('HGET', KEYS[1], 'definition') or ''
if current == ARGV[3] then return 1 end
if current ~= ARGV[2] or redis.call('HGET', KEYS[1], 'drafted') ~= ARGV[1] then return 0 end

local function nothing_trimmed()
  if redis.call('EXISTS', KEYS[2]) == 0 then return true end
  local flat, info = redis.call('XINFO', 'STREAM', KEYS[2]), {}
  for i = 1, #flat, 2 do info[flat[i]] = flat[i + 1] end
  return info['entries-added'] == info['length']
end

if ARGV[4] == '0-0' then
  if not nothing_trimmed() then return 0 end
elseif #redis.call('XRANGE', KEYS[2], ARGV[4], ARGV[4]) == 0 then
  return 0
end

redis.call('HSET', KEYS[1], 'definition', ARGV[3])
redis.call('HDEL', KEYS[1], 'unmerged')
if current ~= '' then redis.call('HSET', KEYS[1], 'retired', current) end
for i = 3, #KEYS, 2 do
  redis.call('UNLINK', KEYS[i + 1])
  if redis.call('EXISTS', KEYS[i]) == 1 then redis.call('RENAME', KEYS[i], KEYS[i + 1]) end
end
return 1
