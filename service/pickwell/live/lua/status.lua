#!lua flags=no-writes
-- Read the marker.
-- KEYS: marker, stream
-- Reply: 1 where the shard is open, now, the time of the oldest entry, and the marker as JSON.

--include marker.lua

local marker = read_hash(marker_key)
local now = shard_time_ms(marker)
local oldest = redis.call('XRANGE', KEYS[2], '-', '+', 'COUNT', 1)[1]
return { is_open(marker) and 1 or 0, now, oldest and tonumber(oldest[2][4]) or now, cjson.encode(marker) }
