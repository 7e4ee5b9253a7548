local user = require("user")

local M = {}

local function health()
  vim.cmd.checkhealth("circuit")
  return user.sees("the health report", function()
    return user.has(user.text(0), "Log:") and user.text(0)
  end)
end

function M.only_the_project_s_files_are_attached()
  local others = { "Cargo.toml", "README.md", "kernels/a.cu", "fugitive:///repo//0/kernels/DEVICES.toml" }
  for _, path in ipairs(others) do
    vim.cmd.edit(path)
  end
  local served = { user.DEVICES, user.FUSIONS, user.FAMILIES, "kernels/b200/HARDWARE.toml", "circuit-ls.toml" }
  vim.list_extend(served, { "kernels/circuits/INSTANCES.toml", "kernels/circuits/blocks/decoder.toml" })
  vim.list_extend(served, { "kernels/new_kind.toml", "kernels/circuits/ROUTING-AUDIT.md" })
  vim.list_extend(served, { "docs/kernel-perf/measurements.toml", "docs/kernel-perf/traces/a--b--c.toml" })
  vim.iter(served):each(user.opens)
  local clients = vim.lsp.get_clients()
  user.same(
    { 1, #served, vim.fn.getcwd() },
    { #clients, vim.tbl_count(clients[1].attached_buffers), clients[1].root_dir }
  )
end

function M.a_registry_outside_any_project_is_checked_alone()
  vim.fn.writefile({ "schema = " }, "../FUSIONS.toml")
  user.opens("../FUSIONS.toml")
  user.sees("the syntax error", function()
    return user.errors()[1]
  end)
  vim.cmd.cd("..")
  vim.cmd.CircuitReport()
  user.is_told("no kernels/DEVICES.toml")
end

function M.a_missing_server_is_explained()
  require("circuit").setup({ cmd = { "no-such-server", "server" } })
  vim.cmd.edit(user.DEVICES)
  user.is_told("`no-such-server`, named by the option `cmd`, is not an executable")
  vim.cmd.CircuitReport()
  user.sees_in("report", "is not an executable")
  assert(health():find("ERROR[^\n]*no%-such%-server"), "no error in the health report")
end

function M.a_server_that_ends_at_once_is_explained()
  require("circuit").setup({ cmd = { "false" } })
  vim.cmd.CircuitReport()
  user.sees_in("report", "The server stopped")
end

function M.a_faulty_option_is_named_and_keeps_its_default()
  require("circuit").setup({ refrsh = "live", split = "middle", lenses = false })
  user.is_told("unknown option `refrsh`")
  user.is_told('option `split` must be one of "right"')
  local options = require("circuit.config").options
  user.same({ lenses = false }, { lenses = options.lenses, split = options.split })
end

function M.checkhealth_names_the_server_and_the_project()
  user.opens(user.DEVICES)
  local text = health()
  assert(text:find("circuit%-ls %d") and user.has(text, "Running for " .. vim.fn.getcwd()), text)
  assert(not text:find("ERROR"), text)
end

function M.the_help_covers_every_command_and_option()
  vim.cmd.help("circuit-options")
  local text = user.text(0)
  for name in pairs(vim.api.nvim_get_commands({})) do
    if vim.startswith(name, "Circuit") then
      vim.cmd.help(":" .. name)
    end
  end
  for name in pairs(require("circuit.config").options) do
    assert(user.has(text, "\n" .. name .. " "), name)
  end
end

return M
