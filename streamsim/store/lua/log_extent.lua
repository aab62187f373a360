-- Describe the log without sending its entries, which can be large.
-- KEYS: the log, the space's meta hash
-- ARGV: a position, or ''
-- Returns: the last position, entries ever added, entries held, events packed beyond one an
-- entry, the position that follows ARGV[1] or '', and the server's time.
local info = {}
local following = ''
if redis.call('EXISTS', KEYS[1]) == 1 then
  local flat = redis.call('XINFO', 'STREAM', KEYS[1])
  for i = 1, #flat, 2 do info[flat[i]] = flat[i + 1] end
  if ARGV[1] ~= '' then
    local entry = redis.call('XRANGE', KEYS[1], '(' .. ARGV[1], '+', 'COUNT', 1)[1]
    if entry then following = entry[1] end
  end
end
return {
  info['last-generated-id'] or '0-0',
  info['entries-added'] or 0,
  info['length'] or 0,
  redis.call('HGET', KEYS[2], 'packed') or '0',
  following,
  redis.call('TIME'),
}
