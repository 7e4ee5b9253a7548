local M = {}

--- Runs by itself when the plugin loads, so call it only to change an option. See `:help circuit-options`.
---@param options? table
function M.setup(options)
  require("circuit.config").set(options)
  require("circuit.highlights").define()
  require("circuit.commands").define()
  require("circuit.lsp").enable()
end

--- Returns the chosen model and device of the current buffer's checkout. See `:help circuit.status()`.
---@return string
function M.status()
  local root = vim.b.circuit_root or require("circuit.project").root_of(0)
  return root and require("circuit.status").text(root) or ""
end

return M
