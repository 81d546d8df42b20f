#!lua flags=allow-oom
-- Delete expiring records, unless a rebuild that could bring them back is under way.
-- KEYS: the shard's status, then the records
-- Reply: 1, or nil where the shard is closed.

--include shard.lua

if not is_open(read_hash(KEYS[1])) then return nil end
for place = 2, #KEYS do redis.call('UNLINK', KEYS[place]) end
return 1
