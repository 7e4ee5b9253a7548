--- Keeps code lenses current at the end of their lines.
---
--- Neovim 0.11 never refreshes them by itself, and 0.12 ignores the server's requests to refresh once a buffer has
--- been edited, which is when the counts of the background plans arrive.
local throttle = require("circuit.throttle")

local M = {}

local DELAY_MS = 200
local NAMESPACE = vim.api.nvim_create_namespace("circuit.lenses")
local HAS_PROVIDER = vim.fn.has("nvim-0.12") == 1

local refreshers = {} ---@type table<integer, function> by buffer

---@param lenses lsp.CodeLens[]
---@param buffer integer
local function draw(lenses, buffer)
  local rows = {} ---@type table<integer, string[]>
  for _, lens in ipairs(lenses) do
    local row = lens.range.start.line
    rows[row] = vim.list_extend(rows[row] or {}, { lens.command and lens.command.title })
  end
  vim.api.nvim_buf_clear_namespace(buffer, NAMESPACE, 0, -1)
  for row, titles in pairs(rows) do
    local text = { { table.concat(titles, " | "), "LspCodeLens" } }
    vim.api.nvim_buf_set_extmark(buffer, NAMESPACE, row, 0, { virt_text = text, hl_mode = "combine", strict = false })
  end
end

---@param client vim.lsp.Client
---@param buffer integer
local function refresh(client, buffer)
  if not (client.attached_buffers[buffer] and client:supports_method("textDocument/codeLens")) then
    return
  end
  local tick = vim.b[buffer].changedtick
  local params = { textDocument = vim.lsp.util.make_text_document_params(buffer) }
  client:request("textDocument/codeLens", params, function(error, lenses, context)
    if error or not client.attached_buffers[buffer] then
      return
    elseif vim.b[buffer].changedtick ~= tick then
      refreshers[buffer]()
    elseif HAS_PROVIDER then
      draw(lenses or {}, buffer)
    else
      -- In 0.11, `vim.lsp.codelens.run` knows only the lenses that went through this handler.
      vim.lsp.codelens.on_codelens(nil, lenses or {}, context) ---@diagnostic disable-line: deprecated
    end
  end, buffer)
end

---@param client vim.lsp.Client
---@param buffer integer
function M.attach(client, buffer)
  if HAS_PROVIDER then
    vim.lsp.codelens.enable(false, { client_id = client.id })
  end
  local soon = throttle(DELAY_MS, function()
    refresh(client, buffer)
  end)
  refreshers[buffer] = soon
  local function on_edit()
    soon()
    return refreshers[buffer] ~= soon
  end
  vim.api.nvim_buf_attach(buffer, false, { on_lines = on_edit, on_reload = on_edit })
  vim.api.nvim_create_autocmd("LspDetach", {
    buffer = buffer,
    callback = function(event)
      if event.data.client_id == client.id then
        vim.api.nvim_buf_clear_namespace(buffer, NAMESPACE, 0, -1)
        return true
      end
    end,
  })
  refresh(client, buffer)
end

---@param client_id integer
function M.refresh_all(client_id)
  local client = vim.lsp.get_client_by_id(client_id)
  for buffer in pairs(client and client.attached_buffers or {}) do
    if refreshers[buffer] then
      refreshers[buffer]()
    end
  end
end

return M
