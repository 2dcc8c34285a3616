-- Turns due times into queue entries. Invariant: a due time is removed only together with its run being
-- queued, so each is acted on once however many replicas tick. Whoever lets go of a run sets its next one.
--
-- KEYS: due times, the work queue, the mail queue. ARGV: prefix of run keys, the time, the most to wake.
local due = redis.call('ZRANGE', KEYS[1], '-inf', ARGV[2], 'BYSCORE', 'LIMIT', 0, ARGV[3])
for _, member in ipairs(due) do
  local queue, id = string.match(member, '(%a+):(.*)')
  local run = ARGV[1] .. id
  local now = redis.pcall('HMGET', run, queue .. ':entry', 'version', 'head')
  if not now[1] and (now[2] or now[3]) then
    local entry = redis.call('XADD', KEYS[queue == 'work' and 2 or 3], '*', 'run', id)
    redis.call('HSET', run, queue .. ':entry', entry)
  end
  redis.call('ZREM', KEYS[1], member)
end
return #due
