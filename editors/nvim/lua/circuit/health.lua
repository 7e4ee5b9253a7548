--- `:checkhealth circuit`
local config = require("circuit.config")
local server = require("circuit.server")

local M = {}

local VERSION_TIMEOUT_MS = 20000

local function check_options()
  vim.iter(config.problems):each(vim.health.error)
  if not config.is_set then
    vim.health.error("The plugin is not loaded", 'Call require("circuit").setup().')
  elseif #config.problems == 0 then
    vim.health.ok("Options are valid")
  end
end

local function check_server()
  local command, failure = server.command()
  if not command then
    return vim.health.error(failure --[[@as string]])
  end
  local before_subcommand = vim.fn.index(command, "server")
  if before_subcommand < 1 then
    return vim.health.ok("Server command: " .. table.concat(command, " "))
  end
  local program = vim.list_slice(command, 1, before_subcommand)
  local started, run = pcall(function()
    return vim.system(vim.list_extend(vim.deepcopy(program), { "--version" })):wait(VERSION_TIMEOUT_MS)
  end)
  if started and run.code == 0 then
    vim.health.ok(("%s (%s)"):format(vim.trim(run.stdout), table.concat(program, " ")))
  else
    local output = started and vim.trim(run.stderr) or tostring(run)
    vim.health.error(("`%s --version` failed: %s"):format(table.concat(program, " "), output), "Install it again.")
  end
end

local function check_clients()
  local clients = vim.lsp.get_clients({ name = server.NAME })
  for _, client in ipairs(clients) do
    if client.root_dir then
      vim.health.ok("Running for " .. client.root_dir)
    else
      vim.health.warn("Running for files with no kernels/DEVICES.toml above them, which get single-file checks only")
    end
  end
  if #clients == 0 then
    vim.health.info("Not running. It starts when you open a registry, such as kernels/DEVICES.toml.")
  end
  vim.health.info("Log: " .. vim.lsp.log.get_filename())
end

function M.check()
  vim.health.start("circuit")
  check_options()
  check_server()
  check_clients()
  if vim.fn.executable("git") == 0 then
    vim.health.warn("`git` is not on PATH, so :CircuitImpact cannot work")
  end
end

return M
