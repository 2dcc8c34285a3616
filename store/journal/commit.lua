-- The one way to change a run. Invariant: a write happens whole or not at all, only on top of the version
-- that its author read, and, for a lease holder, only while the lease is theirs. A repeat changes nothing.
-- A run has at most one entry in each queue, and keeps it until the holder lets go of this very version.
--
-- Returns 'done', 'stale', 'lost', 'taken', 'moved' or, if the offer was taken up, the run's entry in the work queue.
-- With args.replication, a write that is stored returns a list: that, and the text of INFO replication.
local run, work_queue, mail_queue, message_mark = unpack(KEYS)
local args = cjson.decode(ARGV[1])
-- args.run_id
-- args.write_id         random, so that a repeat of this write is recognised
-- args.read_version     the version that the author read; '' for any
-- args.next_version     '' to keep the version; 'gone' if the commands delete the run
-- args.held, args.lease the queue on which the author has a lease, and its token; '' for none
-- args.letting_go       give that lease up
-- args.wake             {work = bool, mail = bool}: the queues to put the run in
-- args.offer            a lease token for the author's own worker, which is free to take the run; '' for none
-- args.pins             other hashes that the write rests on, each with the `version` field that its author read
-- args.replication      the author needs to know which replicas the server had at this write
-- The rest of ARGV is the commands, each as its length and then its words. All keys share one hash tag.
local REMEMBERED_WRITES = 16

local function stored(result)
  if not args.replication then return result end
  -- A server may keep INFO from scripts, and an error here would hide that the write has happened.
  local info = redis.pcall('INFO', 'replication')
  return {result, type(info) == 'string' and info or ''}
end

local version, writes, lease, work_lease, work_entry =
  unpack(redis.call('HMGET', run, 'version', 'writes', args.held .. ':lease', 'work:lease', 'work:entry'))
version, writes = string.match(version or '', '^%d+$') or '0', writes or ''
if string.find(writes, args.write_id, 1, true) then return stored(work_lease == args.offer and work_entry or 'done') end
if args.lease ~= '' and lease ~= args.lease then return 'lost' end
if args.read_version ~= '' and args.read_version ~= version then return 'stale' end
if message_mark and redis.call('EXISTS', message_mark) == 1 then return 'taken' end
for key, read_version in pairs(args.pins) do
  if tonumber(redis.call('HGET', key, 'version') or 0) ~= read_version then return 'moved' end
end

-- Redis has no rollback. So the caller puts first the command that could fail on a damaged key, and we change
-- nothing before it. A full Redis, too, refuses only the first write of a script.
local position = 2
while position <= #ARGV do
  local length = tonumber(ARGV[position])
  redis.call(unpack(ARGV, position + 1, position + length))
  position = position + length + 1
end
if args.next_version == 'gone' then return 'done' end

-- A write that keeps both the version and the lease only sets or erases fields. Repeating that is harmless,
-- so its id is not remembered.
writes = string.sub(args.write_id .. writes, 1, REMEMBERED_WRITES * #args.write_id)
if args.next_version ~= '' and args.next_version ~= version then
  redis.call('HSET', run, 'writes', writes, 'version', args.next_version)
elseif args.letting_go then
  redis.call('HSET', run, 'writes', writes)
end

-- Lets go of the run's entry in a queue, adds one, or both. Returns the entry if it added one.
local function update(queue, stream)
  local letting_go, waking = args.letting_go and queue == args.held, args.wake[queue]
  local entry = (letting_go or waking) and redis.call('HGET', run, queue .. ':entry')
  if letting_go and entry then
    redis.call('XACK', stream, 'signoff', entry)
    redis.call('XDEL', stream, entry)
    redis.call('HDEL', run, queue .. ':entry', queue .. ':lease')
    entry = false
  end
  if waking and not entry then
    entry = redis.call('XADD', stream, '*', 'run', args.run_id)
    redis.call('HSET', run, queue .. ':entry', entry)
    return entry
  end
end

local queued = update('work', work_queue)
update('mail', mail_queue)
-- If every other entry has been taken, this one is next in line. The author's worker gets it now, which saves
-- it the round trips of asking.
local offered = queued and args.offer ~= ''
if offered and redis.pcall('XPENDING', work_queue, 'signoff')[1] == redis.call('XLEN', work_queue) - 1 then
  redis.call('XREADGROUP', 'GROUP', 'signoff', 'any', 'COUNT', 1, 'STREAMS', work_queue, '>')
  redis.call('HSET', run, 'work:lease', args.offer)
  return stored(queued)
end
return stored('done')
