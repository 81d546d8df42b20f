#!lua flags=allow-oom
-- The steps of a recovery that need no room. They run when memory is full, since they free it.

--include shard.lua
--include leased.lua
