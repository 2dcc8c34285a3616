-- Takes leases. Invariant: a run has one lease for each queue, which passes to someone else only when its
-- queue entry has gone unrenewed for the whole lease time. The new token fences the old holder out.
--
-- Returns the cursor to go on from, then for each run: id, entry, abandoned?, strikes, journal fields, old token.
local stream = KEYS[1]
local args = cjson.decode(ARGV[1])
-- args.run_prefix     what the key of every run's hash starts with
-- args.queue          'work' or 'mail'
-- args.strikes_field  the field of that hash which counts this queue's strikes
-- args.token          of the new leases
-- args.new            a list of {entry, run_id} that the caller has just read from the queue, or else
-- args.abandoned      {lease_ms, cursor, most}: look for entries whose lease has run out
local taken = {'0-0'}

local function take(entry, run_id, abandoned)
  local run = args.run_prefix .. run_id
  local present_entry, token = unpack(redis.pcall('HMGET', run, args.queue .. ':entry', args.queue .. ':lease'))
  if present_entry ~= entry then
    -- The run has been deleted, or has another entry by now.
    redis.call('XACK', stream, 'signoff', entry)
    redis.call('XDEL', stream, entry)
  elseif abandoned or not token or token == args.token then
    redis.call('HSET', run, args.queue .. ':lease', args.token)
    local fields = redis.call('HMGET', run, 'format', 'version', 'pieces', 'head', 'head_pieces', args.strikes_field)
    local strikes = tonumber(table.remove(fields)) or 0
    table.insert(taken, {run_id, entry, abandoned and 1 or 0, strikes, fields, token or ''})
  end
end

local function run_id_in(fields)
  for position = 1, #fields, 2 do
    if fields[position] == 'run' then return fields[position + 1] end
  end
  return ''
end

if args.new then
  for _, new in ipairs(args.new) do take(new.entry, new.run_id, false) end
else
  local search = args.abandoned
  local cursor, entries =
    unpack(redis.call('XAUTOCLAIM', stream, 'signoff', 'any', search.lease_ms, search.cursor, 'COUNT', search.most))
  taken[1] = cursor
  for _, found in ipairs(entries) do
    local entry, fields = unpack(found)
    take(entry, run_id_in(fields), true)
  end
end
return taken
