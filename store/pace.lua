-- A rate limit that all replicas share. Invariant: beyond a burst, turns are at least an interval apart.
--
-- KEYS: the bucket. ARGV: interval in ms, burst, book a later turn if none is free?, ms to close for.
-- Returns the ms until the caller's turn. Unless it booked, the caller has a turn only if that is 0.
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
local interval, closed = tonumber(ARGV[1]), tonumber(ARGV[4])
local slack = (ARGV[2] - 1) * interval
local free = math.max(tonumber(redis.call('GET', KEYS[1]) or 0), now)
if closed > 0 then free = math.max(free, now + closed + slack) end
local wait = math.max(free - slack - now, 0)
if wait == 0 or ARGV[3] == '1' then free = free + interval end
redis.call('SET', KEYS[1], free, 'PX', free - now + 1000)
return wait
