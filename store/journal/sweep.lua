-- Deletes the keys in an index whose time has passed. Invariant: a key that was given a later time meanwhile stays.
local index = KEYS[1]
local now, most = unpack(ARGV)
for _, key in ipairs(redis.call('ZRANGE', index, '-inf', now, 'BYSCORE', 'LIMIT', 0, most)) do
  redis.call('UNLINK', key)
  redis.call('ZREM', index, key)
end
