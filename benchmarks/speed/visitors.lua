-- For wrk: new visitors ask /choose, and a share of the decisions are then posted to /reward.
-- Arguments: a file of bodies with SUBJECT in them, a suffix that no run has used, and that share

local heads, tails, clicked = {}, {}, {}
local sent, suffix, click_rate, before_length = 0

-- wrk.format would rebuild the headers for each request, on a core that the server needs.
local function post(path, body)
  return 'POST ' .. path .. before_length .. #body .. '\r\n\r\n' .. body
end

function init(arguments)
  for body in io.lines(arguments[1]) do
    heads[#heads + 1], tails[#tails + 1] = body:match('(.*)SUBJECT(.*)')
  end
  suffix, click_rate = arguments[2], tonumber(arguments[3])
  before_length = ' HTTP/1.1\r\nHost: ' .. wrk.headers['Host']
    .. '\r\nAuthorization: ' .. wrk.headers['Authorization']
    .. '\r\nContent-Type: application/json\r\nContent-Length: '
end

function request()
  if #clicked > 0 then
    return post('/reward', '{"decision_id":"' .. table.remove(clicked) .. '"}')
  end
  sent = sent + 1
  local line = (sent - 1) % #heads + 1
  -- Real ids come in no order. Ids that count up would flatter the index on subjects.
  local scattered = string.format('%08x', sent * 2654435761 % 4294967296)
  return post('/choose', heads[line] .. scattered .. suffix .. tails[line])
end

function response(_, _, body)
  if math.random() < click_rate then
    clicked[#clicked + 1] = body:match('"decision_id":%s*"([^"]+)"')
  end
end
