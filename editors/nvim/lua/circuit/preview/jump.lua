--- Goes from a name in a panel to its definition.
local notify = require("circuit.notify")
local project = require("circuit.project")
local server = require("circuit.server")

local M = {}

---@param line string
---@param column integer counted from 1
---@return string? id the one at or after the column, less any punctuation that ends a sentence
local function id_at(line, column)
  for id, after in line:gmatch("([%w_][%w_.:/+-]*)()") do
    if after > column then
      return (id:gsub("[.:]+$", ""))
    end
  end
end

--- Leaves the panel for a window that shows the file, else for the one the user came from, else for a new one.
---@param path string
local function enter_editing_window(path)
  local windows = vim.list_extend({ vim.fn.win_getid(vim.fn.winnr("#")) }, vim.api.nvim_tabpage_list_wins(0))
  windows = vim.tbl_filter(function(window)
    return window ~= 0 and vim.bo[vim.api.nvim_win_get_buf(window)].buftype == "" and not vim.wo[window].winfixbuf
  end, windows)
  local showing = vim.iter(windows):find(function(window)
    return vim.api.nvim_buf_get_name(vim.api.nvim_win_get_buf(window)) == path
  end)
  if showing or windows[1] then
    vim.api.nvim_set_current_win(showing or windows[1])
  else
    vim.cmd("aboveleft new")
  end
end

---@param root string
---@param location lsp.Location
function M.to_location(root, location)
  local client = vim.iter(vim.lsp.get_clients({ name = server.NAME })):find(function(candidate)
    return candidate.root_dir == root
  end)
  enter_editing_window(vim.uri_to_fname(location.uri))
  vim.lsp.util.show_document(location, client and client.offset_encoding or "utf-8", { focus = true })
end

---@param root string
---@param symbols lsp.SymbolInformation[]
local function choose(root, symbols)
  local function describe(symbol)
    return project.place(root, symbol.location)
  end
  vim.ui.select(symbols, { prompt = "Definitions of " .. symbols[1].name, format_item = describe }, function(symbol)
    if symbol then
      M.to_location(root, symbol.location)
    end
  end)
end

---@param root string
function M.to_name_under_cursor(root)
  local id = id_at(vim.api.nvim_get_current_line(), vim.fn.col("."))
  if not id then
    return notify.info("put the cursor on the id of a rule, family or device")
  end
  server.request(
    root,
    "workspace/symbol",
    { query = id },
    server.or_warn(function(found)
      local symbols = vim.tbl_filter(function(symbol)
        return symbol.name == id
      end, found or {})
      if #symbols == 0 then
        notify.info(("`%s` is not the id of a rule, family or device"):format(id))
      elseif #symbols == 1 then
        M.to_location(root, symbols[1].location)
      else
        choose(root, symbols)
      end
    end)
  )
end

return M
