-- Reads what budgets.py needs of one budget, all as of one moment. ARGV[1] is the start of the reader's window.
local charges, total = unpack(KEYS)
local start = ARGV[1]

-- Format 2 had no hash, and kept the version among the charges as a negative score.
local old = redis.call('ZSCORE', charges, 'version')
if old then
  redis.call('HSETNX', total, 'version', string.sub(old, 2))
  redis.call('ZREM', charges, 'version')
end

local fields, marks = {}, {}
local stored = redis.call('HGETALL', total)
for i = 1, #stored, 2 do
  local name = stored[i]
  if string.match(name, '^[+-]') then
    marks[#marks + 1] = {name, redis.call('ZSCORE', charges, string.sub(name, 2)) or '-inf'}
  else
    fields[name] = stored[i + 1]
  end
end

local since = fields.since or '+inf'
local low, high = start, since
if fields.since and tonumber(since) < tonumber(start) then low, high = since, start end
local between = redis.call('ZRANGE', charges, '(' .. low, high, 'BYSCORE')
return {fields.version or '0', fields.folds or '0', fields.sum or '0', since, marks, between}
