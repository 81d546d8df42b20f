#!lua flags=no-writes
-- Read one experiment.
-- KEYS: status, experiment
-- Reply: epoch, batch, now, and the hash's fields; or nil where the shard is closed.

--include shard.lua

local status = read_hash(status_key)
if not is_open(status) then return nil end
return { tonumber(status.epoch), tonumber(status.batch), shard_time_ms(status), redis.call('HGETALL', KEYS[2]) }
