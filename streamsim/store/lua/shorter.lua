-- Read the shorter of two strings. A rating is in both its user's list and its item's.
-- KEYS: the two strings
-- Returns: 0 for the first or 1 for the second, and its value.
local side = redis.call('STRLEN', KEYS[1]) <= redis.call('STRLEN', KEYS[2]) and 0 or 1
return {side, redis.call('GET', KEYS[side + 1]) or ''}
