--- Names each checkout's chosen model and device for the 'statusline', since the lenses do not.
local server = require("circuit.server")
local throttle = require("circuit.throttle")

local M = {}

local DELAY_MS = 300

---@type table<string, { text: string, refresh: function }> by root, for the checkouts whose status has been asked for
local statuses = {}

---@param result table a report, or the result of `circuit.targets`
---@return string
function M.describe(result)
  local function name(value, fallback)
    return type(value) == "string" and value or fallback
  end
  local model = name(result.modelTitle, name(result.checkpoint, "no model"))
  return ("%s on %s"):format(model, name(result.hardware, "no device"))
end

---@param root string
local function is_served(root)
  return vim.iter(vim.lsp.get_clients({ name = server.NAME })):any(function(client)
    return client.root_dir == root
  end)
end

--- Drawing a status line must not start a server, so this asks only one that runs.
---@param root string
local function ask(root)
  if not is_served(root) then
    return
  end
  server.execute(root, "circuit.targets", {}, function(targets)
    if targets then
      statuses[root].text = M.describe(targets) .. (next(targets.missing or {}) and " [missing]" or "")
      vim.cmd.redrawstatus({ bang = true })
    end
  end)
end

---@param root string
function M.refresh(root)
  if statuses[root] then
    statuses[root].refresh()
  end
end

---@param root string
---@return string text empty until the server has answered
function M.text(root)
  if not statuses[root] then
    local refresh = throttle(DELAY_MS, function()
      ask(root)
    end)
    statuses[root] = { text = "", refresh = refresh }
    refresh()
  end
  return is_served(root) and statuses[root].text or ""
end

return M
