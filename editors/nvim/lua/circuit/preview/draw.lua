--- Puts lines into a panel's buffer, and keeps each of its windows at the same place in the same section.
local NAMESPACE = vim.api.nvim_create_namespace("circuit.preview")

---@param lines circuit.Line[]
---@param number integer
---@return string? heading the text of the heading that starts on this line
local function heading_at(lines, number)
  local block = lines[number] and lines[number].block
  local starts = block and block.kind == "heading" and (number == 1 or lines[number - 1].block ~= block)
  return starts and block.cells[1].text or nil
end

--- Where a line has gone: as far below its section's heading as it was.
---@param number integer
---@param old circuit.Line[]
---@param new circuit.Line[]
---@return integer
local function follow(number, old, new)
  local start = number
  while start > 1 and not heading_at(old, start) do
    start = start - 1
  end
  local heading = heading_at(old, start)
  for candidate = 1, heading and #new or 0 do
    if heading_at(new, candidate) == heading then
      return candidate + number - start
    end
  end
  return number
end

---@param buffer integer
---@param lines circuit.Line[]
local function fill(buffer, lines)
  local texts = vim.tbl_map(function(line)
    return line.text
  end, lines)
  vim.bo[buffer].readonly, vim.bo[buffer].modifiable = false, true
  vim.api.nvim_buf_clear_namespace(buffer, NAMESPACE, 0, -1)
  vim.api.nvim_buf_set_lines(buffer, 0, -1, false, texts)
  vim.bo[buffer].readonly, vim.bo[buffer].modifiable = true, false
  for number, line in ipairs(lines) do
    for order, mark in ipairs(line.marks) do
      local highlight = { end_col = mark.to, hl_group = mark.group, priority = vim.hl.priorities.user + order }
      vim.api.nvim_buf_set_extmark(buffer, NAMESPACE, number - 1, mark.from - 1, highlight)
    end
  end
end

---@param buffer integer
---@param old circuit.Line[] what the buffer holds
---@param new circuit.Line[]
return function(buffer, old, new)
  local views = {}
  for _, window in ipairs(vim.fn.win_findbuf(buffer)) do
    views[window] = vim.api.nvim_win_call(window, vim.fn.winsaveview)
  end
  fill(buffer, new)
  for window, view in pairs(views) do
    -- A window at the very top stays there, so that a new banner is seen.
    local top = view.topline == 1 and 1 or follow(view.topline, old, new)
    view.topline, view.lnum = top, view.lnum + top - view.topline
    vim.api.nvim_win_call(window, function()
      vim.fn.winrestview(view)
    end)
  end
end
