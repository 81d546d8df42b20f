-- For wrk: post the lines of a file in turn.
-- Arguments: the file

local requests, sent = {}, 0

function init(arguments)
  wrk.headers['Content-Type'] = 'application/json'
  for body in io.lines(arguments[1]) do
    requests[#requests + 1] = wrk.format('POST', nil, nil, body)
  end
end

function request()
  sent = sent + 1
  return requests[(sent - 1) % #requests + 1]
end
