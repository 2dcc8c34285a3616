-- Queues held runs after the freezes have changed. A run's score is the version at which it was last queued.
-- Invariant: a score is raised only together with a new queue entry, and whoever takes that entry looks at every hold.
-- So a run that a worker has now, perhaps with an older reading, keeps its score and is queued later.
local held, work_queue = unpack(KEYS)
local args = cjson.decode(ARGV[1])
-- args.run_prefix  what the key of every run's hash starts with
-- args.version     of the freezes, as text
-- args.most        how many to look at

for _, run_id in ipairs(redis.call('ZRANGE', held, '-inf', '(' .. args.version, 'BYSCORE', 'LIMIT', 0, args.most)) do
  local run = args.run_prefix .. run_id
  local entry, version = unpack(redis.pcall('HMGET', run, 'work:entry', 'version'))
  if not version then
    redis.call('ZREM', held, run_id)
  elseif not entry then
    redis.call('HSET', run, 'work:entry', redis.call('XADD', work_queue, '*', 'run', run_id))
    redis.call('ZADD', held, args.version, run_id)
  end
end
