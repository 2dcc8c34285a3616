-- The one way to change a run. Invariant: a write happens whole or not at all, only on top of the version
-- that its author read, and, for a lease holder, only while the lease is theirs. A repeat changes nothing.
-- A run has at most one entry in each queue, and keeps it until the holder lets go of this very version.
--
-- KEYS: the run's hash, the work queue, the mail queue.
-- ARGV: run id, write id, version read ('' for any), next version ('' for the same, 'gone' if the commands
--       delete the run), queue held, lease, let go?, wake work?, wake mail?, a token for the writer's own worker,
--       then commands, each as its length and its words. All keys share one hash tag.
-- Returns 'done', 'stale', 'lost' or, where that worker has been given the run, its queue entry.
local run, id, write, held, lease, taker = KEYS[1], ARGV[1], ARGV[2], ARGV[5], ARGV[6], ARGV[10]
local now = redis.call('HMGET', run, 'version', 'writes', held .. ':lease', 'work:lease', 'work:entry')
local version, writes = string.match(now[1] or '', '^%d+$') or '0', now[2] or ''
if string.find(writes, write, 1, true) then return now[4] == taker and now[5] or 'done' end
if lease ~= '' and now[3] ~= lease then return 'lost' end
if ARGV[3] ~= '' and ARGV[3] ~= version then return 'stale' end

-- Redis undoes nothing, so a command that damage can fail must come first. A full Redis refuses only the first.
local i = 11
while i <= #ARGV do
  local length = tonumber(ARGV[i])
  redis.call(unpack(ARGV, i + 1, i + length))
  i = i + length + 1
end
if ARGV[4] == 'gone' then return 'done' end

-- A write that keeps both the version and the lease may only set or erase fields, so its id need not be kept.
writes = string.sub(write .. writes, 1, 16 * #write)
if ARGV[4] ~= '' and ARGV[4] ~= version then
  redis.call('HSET', run, 'writes', writes, 'version', ARGV[4])
elseif ARGV[7] == '1' then
  redis.call('HSET', run, 'writes', writes)
end

local result = 'done'
for n, queue in ipairs({'work', 'mail'}) do
  local stream, letting_go, waking = KEYS[n + 1], queue == held and ARGV[7] == '1', ARGV[7 + n] == '1'
  local entry = (letting_go or waking) and redis.call('HGET', run, queue .. ':entry')
  if letting_go and entry then
    redis.call('XACK', stream, 'signoff', entry)
    redis.call('XDEL', stream, entry)
    redis.call('HDEL', run, queue .. ':entry', queue .. ':lease')
    entry = false
  end
  if waking and not entry then
    entry = redis.call('XADD', stream, '*', 'run', id)
    redis.call('HSET', run, queue .. ':entry', entry)
    -- With every other entry taken, this one is next, and the writer's worker need not come back to ask for it.
    local offered = queue == 'work' and taker ~= ''
    if offered and redis.pcall('XPENDING', stream, 'signoff')[1] == redis.call('XLEN', stream) - 1 then
      redis.call('XREADGROUP', 'GROUP', 'signoff', 'any', 'COUNT', 1, 'STREAMS', stream, '>')
      redis.call('HSET', run, 'work:lease', taker)
      result = entry
    end
  end
end
return result
