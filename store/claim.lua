-- Claims the due members of a sorted set by moving them into the future. Invariant: a member has one
-- claimant at a time, and comes due again if that claimant dies.
--
-- KEYS: the set. ARGV: the time, when the claim runs out, the most to claim.
local due = redis.call('ZRANGE', KEYS[1], '-inf', ARGV[1], 'BYSCORE', 'LIMIT', 0, ARGV[3])
for _, member in ipairs(due) do redis.call('ZADD', KEYS[1], ARGV[2], member) end
return due
