#!lua flags=allow-oom
-- Apply changes of configuration, all at once. Runs when memory is full, since a reset frees it.
-- KEYS: status, generations, then each experiment that changed
-- ARGV: the numbers of the change before the first and of the last, then each experiment's
--   generation, version and definition (0, 0 and '' for a deletion)
-- Reply: 1, also where they were applied before; or nil where the shard is closed or lacks one.

--include shard.lua

local status = read_hash(status_key)
if not is_open(status) or tonumber(ARGV[1]) > tonumber(status.published) then return nil end
if tonumber(ARGV[2]) <= tonumber(status.published) then return 1 end

for place = 3, #KEYS do
  local key, generation, version, definition = KEYS[place], unpack(ARGV, 3 * place - 6, 3 * place - 4)
  local running = redis.call('HGET', key, 'generation')
  if running and running ~= generation then
    redis.call('UNLINK', key)
    redis.call('SREM', KEYS[2], running)
    redis.call('HSET', status_key, 'sweep_wanted', 1)
  end
  if definition ~= '' then
    redis.call('HSET', key, 'generation', generation, 'version', version, 'definition', definition)
    redis.call('HSETNX', key, 'revision', 0)
    redis.call('SADD', KEYS[2], generation)
  end
end
redis.call('HSET', status_key, 'published', ARGV[2])
return 1
