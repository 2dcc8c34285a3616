-- Stores a reader's sum of a budget, and erases the marks that it took in. Invariant: each mark is taken in once.
local charges, total = unpack(KEYS)
local folds, sum, since, oldest_kept = unpack(ARGV, 1, 4)
if redis.call('EXISTS', total) == 0 or (redis.call('HGET', total, 'folds') or '0') ~= folds then return end
redis.call('HSET', total, 'folds', folds + 1, 'sum', sum, 'since', since)
for i = 5, #ARGV do
  redis.call('HDEL', total, ARGV[i])
  if string.sub(ARGV[i], 1, 1) == '-' then redis.call('ZREM', charges, string.sub(ARGV[i], 2)) end
end
redis.call('ZREMRANGEBYSCORE', charges, '-inf', oldest_kept)
