-- Register a name, or renew it.
-- KEYS: the roster
-- ARGV: the name, how long it counts as alive in ms, and how long it is remembered after that
-- Returns: 1 if the name was not there, else 0; the names that are alive, and run out no later.
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local function ms(number) return string.format('%.0f', number) end
-- When memory is full, a script may go on writing only if its first write cannot take any.
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', ms(now - ARGV[3]))
local added = redis.call('ZADD', KEYS[1], ms(now + ARGV[2]), ARGV[1])
redis.call('PEXPIRE', KEYS[1], ms(ARGV[2] + ARGV[3]))
return {added, redis.call('ZRANGEBYSCORE', KEYS[1], ms(now), ms(now + ARGV[2]))}
