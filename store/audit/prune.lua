#!lua flags=allow-oom
-- Deletes old audit records and records that it did, as one step. It may run while Redis is full, which is when
-- it is needed most: a full Redis would refuse the record, and nothing may be deleted without one.
local trail, chain = unpack(KEYS)
local args = cjson.decode(ARGV[1])

local deleted = redis.call('XTRIM', trail, 'MINID', args.oldest_kept)
-- The seal of the last deleted record stays, as the anchor from which the rest of the chain is verified.
local anchor = deleted > 0 and redis.call('XREVRANGE', chain, '(' .. args.oldest_kept .. '-0', '-', 'COUNT', 1)[1]
if anchor then redis.call('XTRIM', chain, 'MINID', anchor[1]) end
redis.call('XADD', trail, '*', args.format, args.record)
return deleted
