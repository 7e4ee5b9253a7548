--- Reads the Markdown that the server writes into blocks of plain text.
---
--- The panel shows plain text with its own highlights, so nothing in a name or reason can act as markup there.
local M = {}

---@class circuit.Mark bytes `from` to `to` of a text, counted from 1
---@field from integer
---@field to integer
---@field group string

---@class circuit.Cell
---@field text string
---@field marks circuit.Mark[]

---@class circuit.Block
---@field kind "heading"|"text"|"verbatim"|"table"
---@field cells circuit.Cell[] a table's header, or the one text of any other block
---@field rows? circuit.Cell[][]
---@field right? boolean[] which of a table's columns align right
---@field location? lsp.Location where `<CR>` leads

local ENTITIES = { amp = "&", lt = "<", gt = ">", quot = '"' }

---@param source string
---@param at integer where a run of backticks starts
---@return string? code
---@return integer after
local function code_span(source, at)
  local fence = source:match("^`+", at)
  local from, to = source:find("%f[`]" .. fence .. "%f[^`]", at + #fence)
  if not from then
    return nil, at + #fence
  end
  local code = source:sub(at + #fence, from - 1)
  return code:match("^ (.*%S.*) $") or code, to + 1
end

---@param source string
---@param at integer
---@return string text
---@return integer after
---@return string? group
local function next_piece(source, at)
  local escaped = source:match("^\\(%p)", at)
  if escaped then
    return escaped, at + 2
  elseif source:find("^`", at) then
    local code, after = code_span(source, at)
    return code or source:sub(at, after - 1), after, code and "CircuitCode"
  end
  local entity = source:match("^&(#?%w+);", at) or ""
  local number = tonumber(entity:match("^#(%d%d?%d?%d?%d?)$") or "")
  if ENTITIES[entity] or number then
    return ENTITIES[entity] or vim.fn.nr2char(number --[[@as integer]]), at + #entity + 2
  end
  local plain = source:match("^.[^\\`&*]*", at)
  return plain, at + #plain
end

--- Control characters would break a line or the alignment.
---@param text string
---@return string
function M.printable(text)
  return (text:gsub("%c", " "))
end

--- A block that shows `text` as it is.
---@param text string
---@param group? string its highlight
---@return circuit.Block
function M.plain(text, group)
  local marks = { group and { from = 1, to = #text, group = group } }
  return { kind = "text", cells = { { text = M.printable(text), marks = marks } } }
end

---@param source string
---@return circuit.Cell
local function inline(source)
  local text, marks, at, strong_from = "", {}, 1, nil
  while at <= #source do
    if source:find("^%*%*", at) and strong_from then
      table.insert(marks, { from = strong_from, to = #text, group = "CircuitStrong" })
      at, strong_from = at + 2, nil
    elseif source:find("^%*%*%S.-%*%*", at) then
      at, strong_from = at + 2, #text + 1
    else
      local piece, after, group = next_piece(source, at)
      if group then
        table.insert(marks, { from = #text + 1, to = #text + #piece, group = group })
      end
      text, at = text .. piece, after
    end
  end
  return { text = M.printable(text), marks = marks }
end

---@param line string
---@return circuit.Cell[]
local function table_row(line)
  local inner = line:gsub("\\|", "\1"):gsub("^%s*|", ""):gsub("|%s*$", "")
  return vim.tbl_map(function(cell)
    return inline((vim.trim(cell):gsub("\1", "|")))
  end, vim.split(inner, "|", { plain = true }))
end

---@param lines string[]
---@param at integer the header's line
---@return circuit.Block
---@return integer after
local function table_block(lines, at)
  local right = vim.tbl_map(function(cell)
    return cell.text:find("^%-+:$") ~= nil
  end, table_row(lines[at + 1]))
  local block = { kind = "table", cells = table_row(lines[at]), rows = {}, right = right }
  at = at + 2
  while lines[at] and lines[at]:find("^|") do
    table.insert(block.rows, table_row(lines[at]))
    at = at + 1
  end
  return block, at
end

---@param markdown string
---@return circuit.Block[] blocks one for each line, except that a table is one block
function M.parse(markdown)
  local lines = vim.split(vim.trim(markdown), "\r?\n")
  local blocks, at, fence = {}, 1, nil
  while lines[at] do
    local line, after = lines[at], at + 1
    local block
    if fence and vim.startswith(line, fence) then
      fence = nil
    elseif fence then
      block = { kind = "verbatim", cells = M.plain(line).cells }
    elseif line:find("^```+[^`]*$") then
      fence = line:match("^`+")
    elseif line:find("^|") and (lines[after] or ""):find("^|[ :|-]+$") then
      block, after = table_block(lines, at)
    else
      block = { kind = line:find("^#+ ") and "heading" or "text", cells = { inline(line) } }
    end
    blocks[#blocks + 1] = block
    at = after
  end
  return blocks
end

return M
