-- Posts the one body with a new subject each time, after a random pause on each connection.
-- Arguments: the file that holds the body, and the mean pause in milliseconds.

local body, pause_ms

function init(arguments)
  body, pause_ms = io.lines(arguments[1])(), tonumber(arguments[2])
  math.randomseed(os.time())
end

function delay()
  return math.random(0, 2 * pause_ms)
end

function request()
  return wrk.format('POST', nil, nil, (body:gsub('SUBJECT', 'user-' .. math.random(2 ^ 31) .. '-new')))
end
