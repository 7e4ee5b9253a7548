--- The model and device that a checkout's lenses and report are for, remembered between sessions.
local notify = require("circuit.notify")
local server = require("circuit.server")
local status = require("circuit.status")

local M = {}

---@class circuit.Target
---@field checkpoint? string
---@field hardware? string
---@field precision? string

---@class circuit.Targets : circuit.Target
---@field checkpoints string[]
---@field devices string[]
---@field draftable? string[]

local COMPLETION_TIMEOUT_MS = 5000

--- One file for each checkout, so that two sessions never overwrite each other's choice.
---@param root string
local function state_file(root)
  return vim.fs.joinpath(vim.fn.stdpath("state") --[[@as string]], "circuit", vim.fn.sha256(root) .. ".json")
end

---@param root string
---@param target circuit.Target
local function remember(root, target)
  local saved, failure = pcall(function()
    vim.fn.mkdir(vim.fs.dirname(state_file(root)), "p")
    vim.fn.writefile({ vim.json.encode(target) }, state_file(root))
  end)
  if not saved then
    notify.warn("the choice will not be remembered: " .. tostring(failure))
  end
end

--- Tells a new server the last choice. If that no longer exists, the report says so.
---@param root string
---@param done function
function M.restore(root, done)
  local found, target = pcall(function()
    return vim.json.decode(table.concat(vim.fn.readfile(state_file(root))))
  end)
  if found and type(target) == "table" then
    server.execute(root, "circuit.select", vim.tbl_extend("force", target, { remembered = true }), done)
  else
    done()
  end
end

---@param root string
---@param use fun(targets: circuit.Targets)
function M.list(root, use)
  server.execute(root, "circuit.targets", {}, server.or_warn(use))
end

--- Makes a path absolute, because the server does not know Neovim's working folder.
---@param word string
---@param ids string[]
---@return string
function M.id_or_path(word, ids)
  return not vim.list_contains(ids, word) and vim.uv.fs_realpath(vim.fs.normalize(word)) or word
end

--- Reads `[checkpoint] [device]`, where a lone word may be either.
---@param root string
---@param words string[]
---@param use fun(target: circuit.Target)
function M.parse(root, words, use)
  if #words == 0 then
    return use({})
  elseif #words > 2 then
    return notify.warn("expected at most a checkpoint and a device; write a space in a path as `\\ `")
  end
  M.list(root, function(targets)
    if #words == 1 and vim.list_contains(targets.devices, words[1]) then
      return use({ hardware = words[1] })
    end
    use({ checkpoint = M.id_or_path(words[1], targets.checkpoints), hardware = words[2] })
  end)
end

--- One of the lists of `circuit.targets`. It blocks, since command-line completion cannot wait.
---@param root string
---@param list "checkpoints"|"devices"|"draftable"
---@return string[]
function M.candidates(root, list)
  local targets, answered
  server.execute(root, "circuit.targets", {}, function(result)
    targets, answered = result, true
  end)
  vim.wait(COMPLETION_TIMEOUT_MS, function()
    return answered
  end, 10)
  return targets and targets[list] or {}
end

---@param prompt string
---@param ids string[]
---@param current? string
---@param use fun(id: string)
local function pick(prompt, ids, current, use)
  if #ids == 0 then
    return notify.warn(("there is no %s to choose; fix the registries' errors first"):format(prompt:lower()))
  end
  local function label(id)
    return id == current and id .. " (current)" or id
  end
  vim.ui.select(ids, { prompt = prompt, format_item = label }, function(id)
    if id then
      use(id)
    end
  end)
end

--- Asks for a model and a device unless `target` names one.
---@param root string
---@param target circuit.Target
---@param done function
function M.choose(root, target, done)
  if next(target) then
    server.execute(
      root,
      "circuit.select",
      target,
      server.or_warn(function(chosen)
        remember(root, { checkpoint = chosen.checkpoint, hardware = chosen.hardware })
        notify.info(status.describe(chosen))
        status.refresh(root)
        done()
      end)
    )
    return
  end
  M.list(root, function(targets)
    pick("Model", targets.checkpoints, targets.checkpoint, function(checkpoint)
      pick("Device", targets.devices, targets.hardware, function(hardware)
        M.choose(root, { checkpoint = checkpoint, hardware = hardware }, done)
      end)
    end)
  end)
end

return M
