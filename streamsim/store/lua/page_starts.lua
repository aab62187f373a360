-- What the worker needs to know of pages that it has not seen, in one reply of bounded size.
-- KEYS: the bases, and then their tails
-- Returns: two lists: the start of each, which is all of a short one, and the bytes in each.
local call, keys, starts, sizes = redis.call, KEYS, {}, {}
for i = 1, #keys do
  local start = call('GETRANGE', keys[i], '0', '$LAST_BYTE')
  starts[i], sizes[i] = start, #start > $LAST_BYTE and call('STRLEN', keys[i]) or #start
end
return {starts, sizes}
