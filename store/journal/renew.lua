-- Renews leases. Invariant: only a lease's present holder can extend it.
--
-- Returns each run's version, or -1 where the lease has been lost.
local stream = KEYS[1]
local args = cjson.decode(ARGV[1])
-- args.run_prefix  what the key of every run's hash starts with
-- args.queue       'work' or 'mail'
-- args.leases      a list of {run_id, token, entry}

local versions = {}
for _, lease in ipairs(args.leases) do
  local token, version = unpack(redis.pcall('HMGET', args.run_prefix .. lease.run_id, args.queue .. ':lease', 'version'))
  local ours = token == lease.token
  if ours then redis.call('XCLAIM', stream, 'signoff', 'any', 0, lease.entry, 'JUSTID') end
  table.insert(versions, ours and (tonumber(version) or 0) or -1)
end
return versions
