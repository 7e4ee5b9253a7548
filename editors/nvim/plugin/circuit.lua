if vim.g.loaded_circuit then
  return
end
vim.g.loaded_circuit = true

if vim.fn.has("nvim-0.11") == 0 then
  vim.notify("circuit: the plugin needs Neovim 0.11 or later", vim.log.levels.WARN)
elseif not require("circuit.config").is_set then
  require("circuit").setup()
end
