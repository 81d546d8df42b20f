#!lua flags=no-writes
-- Read one experiment.
-- KEYS: marker, experiment
-- Reply: epoch, batch, now, and the hash's fields; or nil where the shard is closed.

--include marker.lua

local marker = read_hash(marker_key)
if not is_open(marker) then return nil end
return { tonumber(marker.epoch), tonumber(marker.batch), shard_time_ms(marker), redis.call('HGETALL', KEYS[2]) }
