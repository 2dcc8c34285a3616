-- Returns the events of the backlog whose turn has run out. Invariant: an event is one caller's until its score.
local backlog = KEYS[1]
local args = cjson.decode(ARGV[1])
local events = redis.call('ZRANGE', backlog, '-inf', args.now, 'BYSCORE', 'LIMIT', 0, args.most)
for _, event in ipairs(events) do redis.call('ZADD', backlog, args['until'], event) end
return events
