-- Every change to the shared store, each one atomic. ARGV[1] names the operation, and KEYS[1] is
-- always the stamp of the tenant's last clear.
--
-- An entry is a hash: `label`, and for each slot `head:<slot>` and `body:<slot>`. A head is
-- "<stamp> <expiry> <keep until>", in Unix milliseconds. It outlives its body for as long as a
-- record that it replaced could still be held by some replica.

-- As in a replica's own cache. Engine names are an open set, and every operation reads all heads.
local MAX_SLOTS = 256

local operation = ARGV[1]
local cleared = redis.pcall('GET', KEYS[1])
if type(cleared) ~= 'string' or not cleared:match('^%d+$') then cleared = '' end

local function heads(key)
  local found = {}
  if redis.call('TYPE', key).ok ~= 'hash' then return found end
  for _, field in ipairs(redis.call('HKEYS', key)) do
    if field:sub(1, 5) == 'head:' then
      local stamp, expiry, keep = redis.call('HGET', key, field):match('^(%d+) (%d+) (%d+)$')
      found[field:sub(6)] = { stamp = stamp or '', expiry = tonumber(expiry) or 0, keep = tonumber(keep) or 0 }
    end
  end
  return found
end

local function remove(key, slot)
  redis.call('HDEL', key, 'head:' .. slot, 'body:' .. slot)
end

if operation == 'put' then
  local key, now, slot, stamp, expiry = KEYS[2], tonumber(ARGV[2]), ARGV[3], ARGV[4], tonumber(ARGV[5])
  local known = heads(key)
  local old = known[slot] or { stamp = '', keep = 0 }
  if stamp <= cleared or stamp <= old.stamp then return 0 end
  if next(known) == nil then redis.call('DEL', key) end
  local others, first_to_go = 0, nil
  for other, head in pairs(known) do
    if head.keep <= now then
      remove(key, other)
    elseif other ~= slot then
      others = others + 1
      if not first_to_go or head.keep < known[first_to_go].keep then first_to_go = other end
    end
  end
  if others >= MAX_SLOTS then remove(key, first_to_go) end
  local keep = math.max(expiry, old.keep)
  redis.call('HSET', key, 'label', ARGV[6], 'body:' .. slot, ARGV[7],
    'head:' .. slot, string.format('%s %.0f %.0f', stamp, expiry, keep))
  local lifetime = math.max(keep - now, 1)
  if redis.call('PTTL', key) < lifetime then redis.call('PEXPIRE', key, string.format('%.0f', lifetime)) end
  redis.call('PUBLISH', ARGV[8], ARGV[9])
  return 1
end

-- Gives each slot and its stamp, with the body unless it has expired or the caller has it.
if operation == 'read' then
  local key, now, held, slots = KEYS[2], tonumber(ARGV[2]), {}, {}
  for at = 3, #ARGV do held[ARGV[at]] = true end
  for slot, head in pairs(heads(key)) do
    local wanted = head.expiry > now and head.stamp > cleared and not held[head.stamp .. slot]
    slots[#slots + 1] = { slot, head.stamp, wanted and redis.call('HGET', key, 'body:' .. slot) or '' }
  end
  return { cleared, slots }
end

-- Gives the label, size and live list slots of each of a page of entries.
if operation == 'survey' then
  local now, entries = tonumber(ARGV[2]), {}
  for at = 2, #KEYS do
    local key, slots, bytes = KEYS[at], {}, 0
    for slot, head in pairs(heads(key)) do
      if slot:sub(1, 5) == 'list:' and head.expiry > now and head.stamp > cleared then
        slots[#slots + 1] = slot
        bytes = bytes + redis.call('HSTRLEN', key, 'body:' .. slot)
      end
    end
    if #slots > 0 then entries[#entries + 1] = { redis.call('HGET', key, 'label') or '', bytes, slots } end
  end
  return { cleared, entries }
end

-- From here on nothing older than the stamp is served. `purge` then frees it.
if operation == 'clear' then
  if ARGV[2] <= cleared then return 0 end
  redis.call('SET', KEYS[1], ARGV[2])
  redis.call('PUBLISH', ARGV[3], ARGV[4])
  return 1
end

if operation == 'purge' then
  for at = 2, #KEYS do
    local is_left = false
    for slot, head in pairs(heads(KEYS[at])) do
      if head.stamp <= cleared then remove(KEYS[at], slot) else is_left = true end
    end
    if not is_left then redis.call('UNLINK', KEYS[at]) end
  end
  return 1
end

return redis.error_reply('unknown operation')
