#!lua flags=allow-oom
-- Take one step of a pass that drops the records of ended generations.
-- KEYS: status, generations
-- ARGV: the prefix that comes before the generation in a record's key

--include shard.lua

local status = read_hash(status_key)
if not is_open(status) then return end
if not status.sweep_cursor and redis.call('HDEL', status_key, 'sweep_wanted') == 0 then return end

local found = redis.call('SCAN', status.sweep_cursor or 0, 'MATCH', ARGV[1] .. '*', 'COUNT', 1000)
for _, key in ipairs(found[2]) do
  local generation = string.match(key, '^%d+', #ARGV[1] + 1)
  if redis.call('SISMEMBER', KEYS[2], generation) == 0 then redis.call('UNLINK', key) end
end
if found[1] == '0' then
  redis.call('HDEL', status_key, 'sweep_cursor')
else
  redis.call('HSET', status_key, 'sweep_cursor', found[1])
end
