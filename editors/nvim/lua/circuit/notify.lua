local M = {}

---@param level integer
---@return fun(message: string)
local function at(level)
  return function(message)
    vim.notify("circuit: " .. message, level)
  end
end

M.info = at(vim.log.levels.INFO)
M.warn = at(vim.log.levels.WARN)

return M
