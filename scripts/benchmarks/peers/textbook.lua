-- Apply one rating to the pairs of its item with every other item that the user has rated.
-- KEYS: the user's ratings.  ARGV: item, rating.
local item, new = ARGV[1], tonumber(ARGV[2])
local old = tonumber(redis.call('HGET', KEYS[1], item))
local dn = old and 0 or 1
old = old or 0
local dx, dxx = new - old, new * new - old * old

-- Redis would format each number as a float, which costs more than the commands do.
local function text(number)
  return number % 1 == 0 and string.format('%d', number) or number
end

local rated = redis.call('HGETALL', KEYS[1])
for i = 1, #rated, 2 do
  local other, y = rated[i], tonumber(rated[i + 1])
  if other ~= item then
    local key, fx, fy, fxx, fyy
    if item < other then
      key, fx, fy, fxx, fyy = 'pair:' .. item .. ':' .. other, 'x', 'y', 'xx', 'yy'
    else
      key, fx, fy, fxx, fyy = 'pair:' .. other .. ':' .. item, 'y', 'x', 'yy', 'xx'
    end
    local sums = redis.call('HMGET', key, 'n', fx, fy, fxx, fyy, 'xy')
    redis.call('HSET', key,
      'n', text((sums[1] or 0) + dn),
      fx, text((sums[2] or 0) + dx),
      fy, text((sums[3] or 0) + dn * y),
      fxx, text((sums[4] or 0) + dxx),
      fyy, text((sums[5] or 0) + dn * y * y),
      'xy', text((sums[6] or 0) + dx * y))
  end
end
redis.call('HSET', KEYS[1], item, ARGV[2])
