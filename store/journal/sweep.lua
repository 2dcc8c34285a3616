-- Deletes the budgets whose time in the index has passed. Invariant: one that was given a later time meanwhile stays.
local index = KEYS[1]
local now, most = unpack(ARGV)
for _, key in ipairs(redis.call('ZRANGE', index, '-inf', now, 'BYSCORE', 'LIMIT', 0, most)) do
  redis.call('UNLINK', key, key .. ':total')
  redis.call('ZREM', index, key)
end
