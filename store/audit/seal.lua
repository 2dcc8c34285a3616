-- Adds seals to the audit trail's chain. Invariant: a seal is added only on top of the one that it was computed from,
-- so replicas that race make one chain.
--
-- Returns the chain's end: the cursor up to which records are sealed, and the last seal ('' if there is none).
local chain = KEYS[1]
-- ARGV is empty, or the cursor that the caller took for the chain's end and then pairs of a cursor and a seal.

local function chain_end()
  if redis.call('EXISTS', chain) == 0 then return {'0-0', ''} end
  -- The stream's last generated id is used, since it stays where it was if someone deletes the last seal.
  local info, cursor = redis.call('XINFO', 'STREAM', chain), nil
  for position = 1, #info, 2 do
    if info[position] == 'last-generated-id' then cursor = info[position + 1] end
  end
  local last = redis.call('XREVRANGE', chain, '+', '-', 'COUNT', 1)[1]
  return {cursor, last and last[2][2] or ''}
end

if ARGV[1] == chain_end()[1] then
  for position = 2, #ARGV, 2 do
    redis.call('XADD', chain, ARGV[position], 'seal', ARGV[position + 1])
  end
end
return chain_end()
