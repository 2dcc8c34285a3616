-- Claims the due members of a sorted set by moving them into the future. Invariant: a member has one
-- claimant at a time, and comes due again if that claimant dies.
local set = KEYS[1]
local args = cjson.decode(ARGV[1])
-- args.now, args.until    the time, and when the claim runs out
-- args.most               how many to claim

local due = redis.call('ZRANGE', set, '-inf', args.now, 'BYSCORE', 'LIMIT', 0, args.most)
for _, member in ipairs(due) do redis.call('ZADD', set, args['until'], member) end
return due
