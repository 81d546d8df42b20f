-- Run commands for the holder of the lease, and renew it. Needs: shard.lua.
-- KEYS: status
-- ARGV: the claimant, the lease's length in milliseconds, then each command after its word count
-- Reply: the last command's reply, in a list; or nil where the lease is lost.

local status = read_hash(status_key)
if status.owner ~= ARGV[1] or status.server ~= server_id() then return nil end
redis.call('HSET', status_key, 'lease_ms', clock_ms() + ARGV[2])

local reply, place = 0, 3
while place <= #ARGV do
  local last = place + ARGV[place]
  reply, place = redis.call(unpack(ARGV, place + 1, last)), last + 1
end
return { reply }
