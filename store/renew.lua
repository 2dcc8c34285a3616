-- Renews leases. Invariant: only a lease's present holder can extend it.
--
-- KEYS: the queue. ARGV: prefix of run keys, queue name, then run id, token and entry for each lease.
-- Returns each run's version, or -1 where the lease has been lost.
local versions = {}
for i = 3, #ARGV, 3 do
  local now = redis.pcall('HMGET', ARGV[1] .. ARGV[i], ARGV[2] .. ':lease', 'version')
  local ours = now[1] == ARGV[i + 1]
  if ours then redis.call('XCLAIM', KEYS[1], 'signoff', 'any', 0, ARGV[i + 2], 'JUSTID') end
  table.insert(versions, ours and (tonumber(now[2]) or 0) or -1)
end
return versions
