local M = {}

--- Runs by itself when the plugin loads, so call it only to change an option. See `:help circuit-options`.
---@param options? table
function M.setup(options)
  require("circuit.config").set(options)
  require("circuit.highlights").define()
  require("circuit.commands").define()
  require("circuit.lsp").enable()
end

return M
