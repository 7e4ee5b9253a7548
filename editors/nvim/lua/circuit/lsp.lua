--- Registers the server with Neovim's client, and passes its events to the features.
local config = require("circuit.config")
local project = require("circuit.project")
local server = require("circuit.server")

local M = {}

---@param context lsp.HandlerContext|{ client_id: integer }
---@return string?
local function root_of(context)
  local client = vim.lsp.get_client_by_id(context.client_id)
  return client and client.root_dir
end

---@type vim.lsp.Config
local LSP = {
  filetypes = { "toml", "json", "markdown" },
  capabilities = { workspace = { codeLens = { refreshSupport = true } } },

  cmd = function(dispatchers)
    return vim.lsp.rpc.start(assert(server.command()), dispatchers)
  end,

  root_dir = function(buffer, start)
    if project.is_served(buffer) then
      local command, failure = server.command()
      if command then
        start(project.root_of(buffer))
      else
        vim.notify_once("circuit: " .. failure, vim.log.levels.WARN)
      end
    end
  end,

  on_init = function(client)
    if client.root_dir then
      require("circuit.target").restore(client.root_dir, function()
        require("circuit.report").on_change(client.root_dir)
        require("circuit.status").refresh(client.root_dir)
      end)
    end
    server.on_init(client)
  end,

  on_exit = function(_, _, client_id)
    vim.schedule(function()
      server.on_exit(client_id)
    end)
  end,

  handlers = {
    ["circuit/projectChanged"] = function(_, _, context)
      local root = root_of(context)
      if root then
        require("circuit.report").on_change(root)
        require("circuit.impact").on_change(root)
        require("circuit.status").refresh(root)
      end
    end,
    ["workspace/codeLens/refresh"] = function(error, result, context)
      if config.options.lenses then
        require("circuit.lenses").refresh_all(context.client_id)
      elseif vim.lsp.handlers[context.method] then
        vim.lsp.handlers[context.method](error, result, context)
      end
      return vim.NIL
    end,
  },

  commands = {
    ["circuit.report"] = function(command, context)
      local root = root_of(context --[[@as lsp.HandlerContext]])
      if root then
        require("circuit.report").open(root, (command.arguments or {})[1] or {} --[[@as table]])
      end
    end,
  },
}

local function on_attach(event)
  local client = vim.lsp.get_client_by_id(event.data.client_id)
  if not client or client.name ~= server.NAME then
    return
  end
  if vim.fn.has("nvim-0.12") == 0 then
    -- Without this, 0.11's CTRL-X CTRL-O inserts a snippet's name and not its text.
    vim.lsp.completion.enable(true, client.id, event.buf)
  end
  if config.options.inlay_hints then
    vim.lsp.inlay_hint.enable(true, { bufnr = event.buf })
  end
  if config.options.lenses then
    require("circuit.lenses").attach(client, event.buf)
  end
end

function M.enable()
  local settings = setmetatable(vim.deepcopy(config.options.settings), getmetatable(vim.empty_dict()))
  vim.lsp.config[server.NAME] = vim.tbl_extend("error", LSP, {
    settings = { circuit = settings },
    init_options = vim.tbl_extend("force", settings, { projectChanged = true }),
  })
  for _, client in ipairs(vim.lsp.get_clients({ name = server.NAME })) do
    client.settings = { circuit = settings }
    client:notify("workspace/didChangeConfiguration", { settings = client.settings })
  end
  vim.api.nvim_create_autocmd("LspAttach", { group = vim.api.nvim_create_augroup("circuit", {}), callback = on_attach })
  vim.lsp.enable(server.NAME)
end

return M
