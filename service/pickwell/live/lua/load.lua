#!lua
-- The steps of a recovery that fill memory, and so must stop when it is full.

--include shard.lua
--include leased.lua
