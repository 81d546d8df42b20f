-- What metrics, and outcomes with a time of their own, add to a reward; see `live/steps.py`.
--
-- SQL remembers every outcome, and Redis only the last few seconds. So the sender of an outcome
-- first checks it against the log as of `checked_ms`, and these records cover the time since.

local CHECK_LASTS_MS = 30000

-- No rebuild needs it: that starts a new epoch, under which every check is made again.
local function keep_until_logged(experiment, name, value)
  redis.call('SET', experiment.record_prefix .. name, value, 'PXAT', experiment.now + CHECK_LASTS_MS)
end

local function outcome_refusal(experiment, outcome, decision)
  local has_closed_since = outcome.checked_ms <= decision.deadline_ms and experiment.now > decision.deadline_ms
  if has_closed_since or experiment.now >= outcome.checked_ms + CHECK_LASTS_MS then return '["check_again"]' end
  if read_record(experiment, 'outcome:' .. outcome.key) then return '["duplicate"]' end
end

-- The name of the record of a decision's total, and what it had before this step, if anything.
-- Once the window has closed, only outcomes add to a total, and they bring what the log had.
local function earlier_total(experiment, step, decision)
  local is_closed = experiment.now > decision.deadline_ms
  local name = string.format('%s:%d:%d:', is_closed and 'closed' or 'metric', decision.arm, decision.pull)
    .. (step.metric and step.metric.name or '')
  local record = read_record(experiment, name)
  return name, record and cjson.decode(record) or is_closed and step.outcome.earlier or nil
end

local function keep_total(experiment, name, decision, total, position)
  local record = string.format('{"total":%.17g,"position":%d}', total, position)
  if experiment.now > decision.deadline_ms then return keep_until_logged(experiment, name, record) end
  write_record(experiment, name, record, decision.deadline_ms - experiment.now + 1000)
end
