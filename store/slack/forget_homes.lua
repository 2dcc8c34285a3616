#!lua flags=allow-oom
-- Deletes the kept Home tabs among a batch of keys. Returns the cursor of the next batch, or '0' after the last.
local homes, start = KEYS[1] .. '*', ARGV[1]

local cursor, found = unpack(redis.call('SCAN', start, 'MATCH', homes, 'COUNT', 1000))
for _, home in ipairs(found) do redis.call('DEL', home) end
return cursor
