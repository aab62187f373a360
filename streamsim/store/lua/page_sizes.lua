-- What the worker needs to know of pages that it has not seen, in one reply.
-- KEYS: the bases, and then their tails
-- Returns: three lists: the headers, the bytes in the bases, and those in the tails.
local call, count, headers, bases, tails = redis.call, #KEYS / 2, {}, {}, {}
for i = 1, count do
  headers[i] = call('GETRANGE', KEYS[i], '0', '$HEADER_END')
  bases[i], tails[i] = call('STRLEN', KEYS[i]), call('STRLEN', KEYS[count + i])
end
return {headers, bases, tails}
