--- A read-only split that shows a page from the server, with its state in the window bar.
local blocks = require("circuit.preview.blocks")
local changes = require("circuit.preview.changes")
local config = require("circuit.config")
local draw = require("circuit.preview.draw")
local jump = require("circuit.preview.jump")
local layout = require("circuit.preview.layout")
local notify = require("circuit.notify")
local throttle = require("circuit.throttle")

---@class circuit.Panel
---@field root string
---@field buffer integer
---@field title string
---@field subject? table what the owner asked the server for
---@field ask fun(reply: circuit.Reply): function sends the request, and returns what cancels it
---@field receive circuit.Reply
---@field refresh_soon function
---@field on_gap? fun(site: string)
---@field page? circuit.Page the last good result
---@field cancel? function set while a request is under way
---@field package blocks circuit.Block[]
---@field package lines circuit.Line[]
---@field package width? integer
---@field package warning? { summary: string, blocks: circuit.Block[] }
---@field package outdated boolean
---@field package progress? string
local Panel = {}
Panel.__index = Panel

local REFRESH_DELAY_MS = 50
local SIDE_BY_SIDE_COLUMNS = 160
local WINDOW_OPTIONS = {
  colorcolumn = "",
  foldcolumn = "0",
  list = true,
  listchars = "precedes:<,extends:>",
  number = false,
  relativenumber = false,
  signcolumn = "no",
  spell = false,
  statuscolumn = "",
  wrap = false,
}

local panels = {} ---@type table<string, circuit.Panel> by buffer name

local function name_of(kind, root)
  return ("circuit://%s/%s"):format(kind, (root:gsub("^/", "")))
end

---@param kind "report"|"impact"
---@param root string
---@return circuit.Panel?
function Panel.find(kind, root)
  return panels[name_of(kind, root)]
end

--- Follows the line's link at or after the cursor, else its last one.
---@param line? circuit.Line
local function follow_link(line)
  local links = vim.tbl_filter(function(mark)
    return mark.follow ~= nil
  end, line and line.marks or {})
  table.sort(links, function(a, b)
    return a.from < b.from
  end)
  local link = vim.iter(links):find(function(mark)
    return mark.to >= vim.fn.col(".")
  end) or links[#links]
  if link then
    link.follow()
  else
    notify.info("this line names no rule, family, device or gap")
  end
end

---@param panel circuit.Panel
local function map_keys(panel)
  local function map(keys, description, action)
    vim.keymap.set("n", keys, action, { buffer = panel.buffer, desc = description, nowait = true })
  end
  map("<CR>", "Follow the link under the cursor", function()
    follow_link(panel.lines[vim.fn.line(".")])
  end)
  map("R", "Refresh", function()
    panel:refresh()
  end)
  map("gy", "Yank all as Markdown", function()
    vim.fn.setreg(vim.v.register, panel.page and panel.page.markdown or "", "l")
  end)
  map("q", "Close", "<Cmd>bwipeout<CR>")
end

---@param panel circuit.Panel
---@param name string
local function watch(panel, name)
  local group = vim.api.nvim_create_augroup("circuit.panel." .. panel.buffer, {})
  local function on(event, buffer, callback)
    vim.api.nvim_create_autocmd(event, { group = group, buffer = buffer, callback = callback })
  end
  on("BufWipeout", panel.buffer, function()
    panels[name] = nil
    panel:stop()
    vim.api.nvim_del_augroup_by_id(group)
  end)
  on("BufReadCmd", panel.buffer, function()
    panel:redraw()
    panel:refresh()
  end)
  on("WinResized", nil, function()
    if panel:window_width() ~= panel.width then
      panel:redraw()
    end
  end)
  on("LspProgress", nil, function(event)
    local client, report = vim.lsp.get_client_by_id(event.data.client_id), event.data.params.value
    if panel.cancel and client and client.name == require("circuit.server").NAME and client.root_dir == panel.root then
      panel.progress = report.kind == "report" and report.message or nil
      panel:draw_bar()
    end
  end)
end

---@param kind "report"|"impact"
---@param root string
---@return circuit.Panel
local function create(kind, root)
  local buffer, name = vim.api.nvim_create_buf(false, true), name_of(kind, root)
  local panel = setmetatable({ root = root, buffer = buffer, title = "", blocks = {}, lines = {} }, Panel)
  panel.refresh_soon = throttle(REFRESH_DELAY_MS, function()
    if panels[name] == panel then
      panel:refresh()
    end
  end)
  -- A restored session leaves an empty buffer of this name.
  if vim.fn.bufexists(name) == 1 then
    vim.api.nvim_buf_delete(vim.fn.bufadd(name), { force = true })
  end
  vim.api.nvim_buf_set_name(buffer, name)
  vim.b[buffer].circuit_root = root
  for option, value in pairs({ bufhidden = "wipe", undolevels = -1, modeline = false, modifiable = false }) do
    vim.bo[buffer][option] = value
  end
  map_keys(panel)
  watch(panel, name)
  panels[name] = panel
  return panel
end

--- Shows the checkout's panel of this kind in the current tab page, and leaves the cursor where it is.
---@param kind "report"|"impact"
---@param root string
---@return circuit.Panel
function Panel.open(kind, root)
  local panel = Panel.find(kind, root) or create(kind, root)
  if vim.fn.bufwinid(panel.buffer) == -1 then
    local roomiest = vim.o.columns >= SIDE_BY_SIDE_COLUMNS and "right" or "below"
    local side = config.options.split or roomiest
    local window = vim.api.nvim_open_win(panel.buffer, false, { split = side, win = -1 })
    for option, value in pairs(WINDOW_OPTIONS) do
      vim.wo[window][0][option] = value
    end
    vim.bo[panel.buffer].filetype = "circuitreport"
    panel:redraw()
  end
  return panel
end

function Panel:stop()
  if self.cancel then
    self.cancel()
  end
  self.cancel, self.progress = nil, nil
end

--- Asks the server again, in place of any request under way.
function Panel:refresh()
  self:stop()
  self.outdated = false
  local answered = false
  local cancel = self.ask(function(result, failure)
    answered, self.cancel = true, nil
    self.receive(result, failure)
  end)
  self.cancel = not answered and cancel or nil
  self:draw_bar()
end

---@package
---@param span circuit.Span
function Panel:follow(span)
  local definition = vim.iter(self.page.links or {}):find(function(link)
    return link.kind == span.kind and link.name == span.text
  end)
  if definition then
    jump.to_location(self.root, definition)
  elseif span.kind == "gap" and self.on_gap then
    self.on_gap(span.text)
  else
    notify.info(("the registries do not define `%s`"):format(span.text))
  end
end

---@param page? circuit.Page nil empties the panel
---@param mark_changes? boolean whether to mark what differs from the page it replaces
function Panel:show(page, mark_changes)
  local previous = self.page
  self.page = page
  -- An edit that changes no figure leaves the marks of the last one that did.
  if not (page and previous and page.markdown == previous.markdown) then
    local converted = page and self:blocks_of(page) or {}
    if mark_changes and previous then
      changes.mark(converted, self.blocks)
    end
    self.blocks = converted
  elseif not self.warning then
    return self:draw_bar()
  end
  self.warning = nil
  self:redraw()
end

---@package
---@param page circuit.Page
---@return circuit.Block[]
function Panel:blocks_of(page)
  if not page.blocks then -- an older server
    return vim.tbl_map(blocks.plain, vim.split(page.markdown, "\n"))
  end
  return blocks.from_page(page.blocks, function(span)
    self:follow(span)
  end)
end

--- Puts a banner over what is shown, until the next `show`.
---@param summary string for the window bar, which stays in view
---@param lines circuit.Block[]
function Panel:warn(summary, lines)
  if #lines > 0 then
    self.warning = { summary = summary, blocks = lines }
    self:redraw()
  end
end

function Panel:mark_outdated()
  self.outdated = true
  self:draw_bar()
end

---@package
function Panel:window_width()
  local widths = vim.tbl_map(vim.api.nvim_win_get_width, vim.fn.win_findbuf(self.buffer))
  return math.min(vim.o.columns, unpack(widths))
end

---@package
function Panel:redraw()
  local shown = {}
  if self.warning then
    vim.list_extend(shown, self.warning.blocks)
    table.insert(shown, blocks.plain(""))
  end
  self.width = self:window_width()
  local lines = layout.lines(vim.list_extend(shown, self.blocks), self.width)
  draw(self.buffer, self.lines, lines)
  self.lines = lines
  self:draw_bar()
end

---@package
function Panel:draw_bar()
  local function literal(text)
    return (blocks.printable(text):gsub("%%", "%%%%"))
  end
  local state = self.cancel and ("planning… " .. (self.progress or ""))
    or self.outdated and "out of date: R refreshes"
  local warning = self.warning and ("%%#CircuitBanner# %s %%*"):format(literal(self.warning.summary))
  local bar = ("%s %%<%s%%= %s "):format(warning or "", literal(self.title), literal(state or ""))
  for _, window in ipairs(vim.fn.win_findbuf(self.buffer)) do
    vim.wo[window][0].winbar = bar
  end
end

return Panel
