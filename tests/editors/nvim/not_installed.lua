--- For a copy of the plugin that has no server beside it or on PATH.
local user = require("user")

local M = {}

function M.it_says_how_to_install_the_server()
  vim.cmd.edit(user.DEVICES)
  user.is_told("`circuit-ls` is not on PATH; run editors/nvim/install")
  vim.cmd.CircuitReport()
  user.sees_in("report", "`circuit-ls` is not on PATH")
end

return M
