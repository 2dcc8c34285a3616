-- Sets or lifts one freeze. Invariant: each change has a new version, an audit record and an entry in the news.
--
-- Returns what the field held before. That is '' if it was empty, or not as expected.
local freezes, news = unpack(KEYS)
-- A value of '' lifts the freeze. Unless `expected` is '', nothing is done if the field holds something else.
-- The further words are the command that adds the audit record, which comes last.
local field, value, expected, now_ms = unpack(ARGV, 1, 4)
local MOST_NEWS = 100

local before = redis.call('HGET', freezes, field) or ''
if expected ~= '' and before ~= expected then return '' end
if before == value then return before end
-- Taken from the time, so that a store which is restored from a backup never has one of its old versions again.
local version = math.max(tonumber(redis.call('HGET', freezes, 'version') or 0) + 1, tonumber(now_ms))
redis.call('HSET', freezes, 'version', string.format('%d', version))
if value == '' then redis.call('HDEL', freezes, field) else redis.call('HSET', freezes, field, value) end
redis.call(unpack(ARGV, 5))
redis.call('RPUSH', news, ARGV[#ARGV])
redis.call('LTRIM', news, -MOST_NEWS, -1)
return before
