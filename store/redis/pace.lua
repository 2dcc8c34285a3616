-- A rate limit that all replicas share. Invariant: beyond a burst, turns are at least an interval apart.
--
-- Returns the ms until the caller's turn. Unless it booked, the caller has a turn only if that is 0.
local bucket = KEYS[1]
local args = cjson.decode(ARGV[1])
-- args.interval_ms, args.burst  the pace
-- args.book                     book a later turn if none is free now
-- args.closed_ms                give no turn for this long, because Slack has said to wait

local seconds, microseconds = unpack(redis.call('TIME'))
local now = seconds * 1000 + math.floor(microseconds / 1000)
-- The bucket holds the time of the next turn at the steady pace. A burst may run this far ahead of it.
local lead = (args.burst - 1) * args.interval_ms
local next_turn = math.max(tonumber(redis.call('GET', bucket) or 0), now)
if args.closed_ms > 0 then next_turn = math.max(next_turn, now + args.closed_ms + lead) end
local wait = math.max(next_turn - lead - now, 0)
if wait == 0 or args.book then next_turn = next_turn + args.interval_ms end
redis.call('SET', bucket, next_turn, 'PX', next_turn - now + 1000)
return wait
