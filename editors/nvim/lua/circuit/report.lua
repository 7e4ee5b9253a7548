--- The live plan report, one panel for each checkout.
local Panel = require("circuit.preview.panel")
local banner = require("circuit.preview.banner")
local config = require("circuit.config")
local notify = require("circuit.notify")
local server = require("circuit.server")

local M = {}

--- The server plans one report of a checkout at a time, so the panel asks for none while a browser waits for its own.
local exports = {} ---@type table<string, function> by root: cancels the request

local workloads = {} ---@type table<string, { concurrency?: integer, context?: string }> by root

---@param root string
---@param ... table more arguments
---@return table
local function arguments_for(root, ...)
  return vim.tbl_extend("force", workloads[root] or {}, ...)
end

---@param panel circuit.Panel
---@param result? table
---@param failure? string
local function receive(panel, result, failure)
  local summary = panel.page and "Last good report" or "No report"
  if result and result.ok then
    local parts = { require("circuit.status").describe(result) }
    for _, name in ipairs({ "concurrency", "context" }) do
      parts[#parts + 1] = type(result[name]) == "number" and ("%s %d"):format(name, result[name]) or nil
    end
    local earlier_title = panel.title
    panel.title = table.concat(parts, ", ")
    panel:show(result, panel.title == earlier_title)
    summary = #result.problems > 0 and "Planned despite errors" or "Not the chosen target"
  end
  panel:warn(summary, banner.lines(summary, panel.root, result, failure))
end

---@param panel circuit.Panel
---@param target circuit.Target what it leaves out follows the checkout's choice
local function set_target(panel, target)
  if not vim.deep_equal(target, panel.subject) then
    panel.subject, panel.title = target, "Report"
    panel:show(nil)
  end
  -- The server keeps a default device only for the chosen model, so this keeps that of a model which is named.
  local kept = {}
  panel.ask = function(reply)
    local arguments = arguments_for(panel.root, kept, target, { blocks = true })
    return exports[panel.root] and function() end or server.execute(panel.root, "circuit.report", arguments, reply)
  end
  panel.on_gap = function(site)
    require("circuit.drafts").rule(panel.root, arguments_for(panel.root, target), site)
  end
  panel.receive = function(result, failure)
    if target.checkpoint and result and result.ok then
      kept = { hardware = result.hardware }
    end
    receive(panel, result, failure)
  end
  panel:refresh()
end

---@param root string
---@param target circuit.Target
function M.open(root, target)
  set_target(
    Panel.open("report", root),
    { checkpoint = target.checkpoint, hardware = target.hardware, precision = target.precision }
  )
end

--- Opens the report for this many sequences of this many tokens. One that is left out goes back to its default.
---@param root string
---@param concurrency? string
---@param context? string
function M.set_workload(root, concurrency, context)
  if concurrency and not concurrency:find("^[1-9]%d*$") then
    return notify.warn("expected a concurrency such as 32, then a context such as 4096 or 16k")
  end
  workloads[root] = { concurrency = tonumber(concurrency), context = context }
  local panel = Panel.open("report", root)
  set_target(panel, panel.subject or {})
end

--- Turns an open report to the checkout's chosen model and device.
---@param root string
function M.follow_choice(root)
  local panel = Panel.find("report", root)
  if panel then
    set_target(panel, {})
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
    end, banner.lines("No report", root, result, failure))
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
  local arguments = arguments_for(root, next(target) and target or shown and shown.subject or {}, { html = true })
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
