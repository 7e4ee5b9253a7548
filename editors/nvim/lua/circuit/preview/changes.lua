--- Marks the words of a report that differ from the one before.
---
--- Rows are paired by section and first cell, not by position, because an edit reorders the tables ranked by time.
local M = {}

---@param blocks circuit.Block[]
---@return table<string, circuit.Cell[]>
local function rows_by_identity(blocks)
  local rows, counts, section = {}, {}, ""
  local function add(name, cells)
    local key = section .. "\n" .. name
    counts[key] = (counts[key] or 0) + 1
    rows[key .. "\n" .. counts[key]] = cells
  end
  for _, block in ipairs(blocks) do
    local text = block.cells[1].text
    if block.kind == "heading" then
      section = text
    elseif block.kind == "table" then
      for _, row in ipairs(block.rows) do
        add(text .. "\n" .. row[1].text, row)
      end
    elseif text ~= "" then
      add(text:match("^%D*"):sub(1, 24), block.cells)
    end
  end
  return rows
end

---@param text string
---@return string words one on each line, for the diff
local function word_lines(text)
  return (text:gsub("%s*(%S+)%s*", "%1\n"))
end

---@param cell circuit.Cell
---@param before string
local function mark_words(cell, before)
  local words = {}
  for from, after in cell.text:gmatch("()%S+()") do
    table.insert(words, { from = from, to = after - 1 })
  end
  local diff = vim.text.diff or vim.diff ---@diagnostic disable-line: deprecated
  local hunks = diff(word_lines(before), word_lines(cell.text), { result_type = "indices" })
  for _, hunk in
    ipairs(hunks --[[@as integer[][] ]])
  do
    local first, last = words[hunk[3]], words[hunk[3] + hunk[4] - 1]
    if hunk[4] > 0 and first and last then
      table.insert(cell.marks, { from = first.from, to = last.to, group = "CircuitChanged" })
    end
  end
end

---@param blocks circuit.Block[] gains the marks
---@param previous circuit.Block[]
function M.mark(blocks, previous)
  local old_rows = rows_by_identity(previous)
  for identity, row in pairs(rows_by_identity(blocks)) do
    for column, cell in ipairs(row) do
      local before = vim.tbl_get(old_rows, identity, column, "text") or ""
      if before ~= cell.text then
        mark_words(cell, before)
      end
    end
  end
end

return M
