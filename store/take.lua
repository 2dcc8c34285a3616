-- Takes leases. Invariant: a run has one lease for each queue, which passes to someone else only when its
-- queue entry has gone unrenewed for the whole lease time. The new token fences the old holder out.
--
-- KEYS: the queue. ARGV: prefix of run keys, queue name, token, lease in ms, then either
-- 'new' and pairs of entry and run id, or 'abandoned', where to go on looking, and the most to take.
-- Returns where to go on looking, then for each run: id, entry, abandoned?, strikes, journal fields, old token.
local stream, prefix, queue, token = KEYS[1], ARGV[1], ARGV[2], ARGV[3]
local taken = {'0-0'}

local function take(entry, id, abandoned)
  local run = prefix .. id
  local now = redis.pcall('HMGET', run, queue .. ':entry', queue .. ':lease')
  if now[1] ~= entry then
    redis.call('XACK', stream, 'signoff', entry)
    redis.call('XDEL', stream, entry)
  elseif abandoned or not now[2] or now[2] == token then
    redis.call('HSET', run, queue .. ':lease', token)
    local fields = redis.call('HMGET', run, 'format', 'version', 'pieces', 'head', 'strikes')
    local strikes = tonumber(table.remove(fields)) or 0
    table.insert(taken, {id, entry, abandoned and 1 or 0, strikes, fields, now[2] or ''})
  end
end

if ARGV[5] == 'new' then
  for i = 6, #ARGV, 2 do take(ARGV[i], ARGV[i + 1], false) end
else
  local found = redis.call('XAUTOCLAIM', stream, 'signoff', 'any', ARGV[4], ARGV[6], 'COUNT', ARGV[7])
  taken[1] = found[1]
  for _, entry in ipairs(found[2]) do take(entry[1], entry[2][2], true) end
end
return taken
