-- Describe the log without sending its entries, which can be large.
-- KEYS: the log, the space's meta hash
-- ARGV: a position, or ''
-- Returns: the first position held, the last issued, the last removed by XDEL, the one that
-- follows ARGV[1]; entries ever added, entries held, events packed beyond one an entry; the time.
local info = {}
local following = ''
if redis.call('EXISTS', KEYS[1]) == 1 then
  local flat = redis.call('XINFO', 'STREAM', KEYS[1])
  for i = 1, #flat, 2 do info[flat[i]] = flat[i + 1] end
  if ARGV[1] ~= '' and ARGV[1] ~= info['last-generated-id'] then
    local entry = redis.call('XRANGE', KEYS[1], '(' .. ARGV[1], '+', 'COUNT', 1)[1]
    if entry then following = entry[1] end
  end
end
return {
  info['first-entry'] and info['first-entry'][1] or '',
  info['last-generated-id'] or '0-0',
  info['max-deleted-entry-id'] or '0-0',
  following,
  info['entries-added'] or 0,
  info['length'] or 0,
  redis.call('HGET', KEYS[2], 'packed') or '0',
  redis.call('TIME'),
}
