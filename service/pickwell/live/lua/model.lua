#!lua flags=allow-oom
-- Replace an experiment's model of its features. Runs when memory is full: its size is bounded.
-- KEYS: status, experiment
-- ARGV: the generation that the model is of, and the model ('' for none)
-- Reply: 1, also where that generation has ended; or nil where the shard is closed.

--include shard.lua

if not is_open(read_hash(status_key)) then return nil end
if redis.call('HGET', KEYS[2], 'generation') ~= ARGV[1] then return 1 end
if ARGV[2] == '' then
  redis.call('HDEL', KEYS[2], 'model')
else
  redis.call('HSET', KEYS[2], 'model', ARGV[2])
end
return 1
