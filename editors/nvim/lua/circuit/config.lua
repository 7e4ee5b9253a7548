--- The user's options, checked.
local M = {}

---@class circuit.Options
---@field cmd? string[]
---@field settings table
---@field lenses boolean
---@field inlay_hints boolean
---@field refresh "live"|"on_demand"
---@field split? "right"|"left"|"below"|"above"

---@param kind string
local function of_type(kind, default)
  return {
    default = default,
    expected = "a " .. kind,
    accepts = function(value)
      return type(value) == kind
    end,
  }
end

---@param choices string[]
local function one_of(choices, default)
  return {
    default = default,
    expected = 'one of "' .. table.concat(choices, '", "') .. '"',
    accepts = function(value)
      return vim.list_contains(choices, value)
    end,
  }
end

local OPTIONS = {
  cmd = {
    expected = 'a list of strings, such as { "circuit-ls", "server" }',
    accepts = function(value)
      return vim.islist(value) and #value > 0 and vim.iter(value):all(of_type("string").accepts)
    end,
  },
  settings = of_type("table", {}),
  lenses = of_type("boolean", true),
  inlay_hints = of_type("boolean", true),
  refresh = one_of({ "live", "on_demand" }, "live"),
  split = one_of({ "right", "left", "below", "above" }),
}

---@return circuit.Options
local function defaults()
  return vim.tbl_map(function(option)
    return option.default
  end, OPTIONS)
end

M.is_set = false
M.options = defaults()
M.problems = {} ---@type string[]

--- A bad option is reported and keeps its default, so that a typo costs no more than that option.
---@param given? table
function M.set(given)
  M.is_set, M.options, M.problems = true, defaults(), {}
  if given ~= nil and type(given) ~= "table" then
    table.insert(M.problems, "setup() takes a table of options, not a " .. type(given))
    given = nil
  end
  for name, value in pairs(given or {}) do
    local option = OPTIONS[name]
    if not option then
      local known = table.concat(vim.fn.sort(vim.tbl_keys(OPTIONS)), ", ")
      table.insert(M.problems, ("unknown option `%s`; the options are %s"):format(name, known))
    elseif option.accepts(value) then
      M.options[name] = value
    else
      table.insert(M.problems, ("option `%s` must be %s, not %s"):format(name, option.expected, vim.inspect(value)))
    end
  end
  vim.iter(M.problems):each(require("circuit.notify").warn)
end

return M
