#!lua flags=allow-oom
-- Close the shard and take the lease to recover it.
-- KEYS: status
-- ARGV: the claimant, the lease's length in milliseconds, the epoch that it saw (0 for none)
-- Reply: 1; or nil where another process holds the lease, or has recovered the shard meanwhile.

--include shard.lua

local status, now = read_hash(status_key), clock_ms()
if status.owner and status.owner ~= ARGV[1] and now < tonumber(status.lease_ms) then return nil end
if not status.loading and (status.epoch or '0') ~= ARGV[3] then return nil end
redis.call('HSET', status_key, 'owner', ARGV[1], 'lease_ms', now + ARGV[2],
  'server', server_id(), 'process', process_id())
return 1
