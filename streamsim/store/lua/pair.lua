-- Cut what concerns one partner out of a page. `format/pages.py` has the layout, and does the
-- adding: Lua's numbers are doubles.
-- KEYS: the shard's stamp, the page's base, its tail, the totals, the two wide lists
-- ARGV: the partner and the row, as four bytes each
-- Returns: the stamp; the page's form, which is '' if there is no page and nil if it ends before
-- the partner; the partner's cell; its entries; whether both have ratings, which is taken to be so
-- if anything is found; and the wide lists, if both have one.
local call, byte, sub, find, floor = redis.call, string.byte, string.sub, string.find, math.floor

local function u16(s, at)
  local a, b = byte(s, at, at + 1)
  return a + b * 256
end

local function u32(s, at)
  local a, b, c, d = byte(s, at, at + 3)
  return a + b * 256 + c * 65536 + d * 16777216
end

-- The records that start with `key`, joined.
local function matching(records, size, key)
  local found, at = {}, find(records, key, 1, true)
  while at do
    local into = (at - 1) % size
    if into == 0 then found[#found + 1] = sub(records, at, at + size - 1) end
    at = find(records, key, at - into + size, true)
  end
  return table.concat(found)
end

local function search(start, size, first, stop, key)
  if first >= stop then return '' end
  return matching(call('GETRANGE', KEYS[2], start + first * size, start + stop * size - 1), size, key)
end

local function rated(ordinal)
  local count = call('GETRANGE', KEYS[4], ordinal * $TOTALS, ordinal * $TOTALS + 3)
  return count ~= '' and u32(count, 1) > 0
end

local stamp, own_list, partners_list = unpack(call('MGET', KEYS[1], KEYS[5], KEYS[6]))
local partner = u32(ARGV[1], 1)
local function reply(form, cell, entries)
  if own_list and partners_list then return {stamp, form, cell, entries, 1, own_list, partners_list} end
  local known = cell ~= '' or entries ~= '' or (rated(partner) and rated(u32(ARGV[1], 5)))
  return {stamp, form, cell, entries, known and 1 or 0}
end

local head = call('GETRANGE', KEYS[2], '0', '$PREFIX')
if head == '' or partner >= u32(head, $HI) then return reply(head == '' and '', '', '') end
local form, width = sub(head, $FACTOR, $HEADER), byte(head, $WIDTHS)
if width == 2 and partner > 65535 then return reply(form, '', '') end

local cells, singles = u16(head, $CELLS), u16(head, $SINGLES)
local signposts = floor(math.max(cells + singles - 1, 0) / $BLOCK)
local block, last = 0, signposts
while block < last do
  local middle = floor((block + last) / 2)
  if u32(head, $HEADER + middle * $SIGNPOST + 1) <= partner then block = middle + 1 else last = middle end
end
local first_single = block > 0 and u16(head, $HEADER + block * $SIGNPOST - 1) or 0
local stop_single = block < signposts and u16(head, $HEADER + (block + 1) * $SIGNPOST - 1) or singles
local stop_cell = block < signposts and (block + 1) * $BLOCK - stop_single or cells

local key, start = sub(ARGV[1], 1, width), $HEADER + signposts * $SIGNPOST
local cell_size, entry_size = byte(head, $CELL_SIZE), width + 2 * byte(head, $RATING_WIDTH)
local cell = search(start, cell_size, block * $BLOCK - first_single, stop_cell, key)
local entries = matching(call('GET', KEYS[3]) or '', entry_size, key)
if cell == '' then
  entries = entries .. search(start + cells * cell_size, entry_size, first_single, stop_single, key)
end
return reply(form, cell, entries)
