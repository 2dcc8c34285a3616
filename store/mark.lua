-- Marks a batch of runs with the present format, so that a replica of an older release sets them aside.
-- The version moves on too, so one that holds such a run cannot write to it, and so starts no further call.
-- The old head is emptied, and a reader folds the events in its place.
--
-- Returns the cursor of the next batch, or '0' after the last.
local runs = KEYS[1]
local args = cjson.decode(ARGV[1])
-- args.prefix  what the key of every run's hash starts with
-- args.format  the present format
-- args.cursor  '0' for the first batch
-- args.most    about how many to look at

local cursor, found = unpack(redis.call('ZSCAN', runs, args.cursor, 'COUNT', args.most))
for position = 1, #found, 2 do
  local run = args.prefix .. found[position]
  -- A damaged run is left as it is.
  local format, version = unpack(redis.pcall('HMGET', run, 'format', 'version'))
  if (tonumber(format) or args.format) < args.format and tonumber(version) then
    redis.call('HSET', run, 'format', args.format, 'version', version + 1, 'head', '')
  end
end
return cursor
