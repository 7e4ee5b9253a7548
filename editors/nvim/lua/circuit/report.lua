--- The live plan report, one panel for each checkout.
local Panel = require("circuit.preview.panel")
local banner = require("circuit.preview.banner")
local config = require("circuit.config")
local notify = require("circuit.notify")
local server = require("circuit.server")

local M = {}

--- The server plans one report of a checkout at a time, so the panel stands back while a browser waits for its own.
local exports = {} ---@type table<string, function> by root: cancels the request

---@param panel circuit.Panel
---@param result? table
---@param failure? string
local function receive(panel, result, failure)
  if result and result.ok then
    local title = ("%s on %s"):format(result.checkpoint, result.hardware)
    local comparable = title == panel.title
    panel.title = title
    panel:show(result.markdown, comparable)
  else
    local summary = panel.markdown and "Last good report" or "No report"
    panel:warn(summary, banner(summary, panel.root, result, failure))
  end
end

---@param panel circuit.Panel
---@param target circuit.Target what it leaves out follows the checkout's choice
local function aim(panel, target)
  if not vim.deep_equal(target, panel.subject) then
    panel.subject, panel.title = target, "Report"
    panel:show(nil)
  end
  panel.ask = function(reply)
    return exports[panel.root] and function() end or server.execute(panel.root, "circuit.report", target, reply)
  end
  panel.receive = function(result, failure)
    receive(panel, result, failure)
  end
  panel:refresh()
end

---@param root string
---@param target circuit.Target
function M.open(root, target)
  aim(
    Panel.open("report", root),
    { checkpoint = target.checkpoint, hardware = target.hardware, precision = target.precision }
  )
end

--- Turns an open report to the checkout's chosen model and device.
---@param root string
function M.follow_choice(root)
  local panel = Panel.find("report", root)
  if panel then
    aim(panel, {})
  end
end

---@param root string
function M.on_change(root)
  local panel = Panel.find("report", root)
  if panel and config.options.refresh == "live" then
    panel.refresh_soon()
  elseif panel then
    panel:mark_outdated()
  end
end

---@param root string
---@param result? table
---@param failure? string
local function browse(root, result, failure)
  if not (result and result.ok) then
    local lines = vim.tbl_map(function(block)
      return block.cells[1].text
    end, banner("No report", root, result, failure))
    return notify.warn(table.concat(lines, "\n"))
  elseif type(result.htmlUri) ~= "string" then
    return notify.warn("the report could not be written to the cache folder")
  end
  local path = vim.uri_to_fname(result.htmlUri)
  local _, no_opener = vim.ui.open(path)
  if no_opener then
    notify.warn(("%s; the report is in %s"):format(no_opener, path))
  else
    notify.info("opened " .. path)
  end
end

--- With no target of its own, it shows what the open panel shows.
---@param root string
---@param target circuit.Target
function M.open_in_browser(root, target)
  local shown = Panel.find("report", root)
  local arguments = vim.tbl_extend("force", next(target) and target or shown and shown.subject or {}, { html = true })
  if exports[root] then
    exports[root]()
  end
  local finished = false
  local cancel = server.execute(root, "circuit.report", arguments, function(result, failure)
    finished, exports[root] = true, nil
    browse(root, result, failure)
    local panel = Panel.find("report", root)
    if panel and panel.cancel then
      panel:refresh()
    end
  end)
  exports[root] = not finished and cancel or nil
end

return M
