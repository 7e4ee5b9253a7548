--- Turns the page that the server sends as data into blocks of plain text, with highlights and links.
local M = {}

---@class circuit.Mark bytes `from` to `to` of a text, counted from 1
---@field from integer
---@field to integer
---@field group string
---@field follow? function what `<CR>` does here

---@class circuit.Cell
---@field text string
---@field marks circuit.Mark[]

---@class circuit.Block
---@field kind "heading"|"text"|"table"
---@field cells circuit.Cell[] a table's header, or the one text of any other block
---@field rows? circuit.Cell[][]
---@field right? boolean[] which of a table's columns align right

---@class circuit.Span
---@field text string
---@field code? boolean
---@field kind? "rule"|"family"|"device"|"position"|"gap"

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

---@param page table[] the `blocks` of docs/protocol.md
---@param follow fun(span: circuit.Span) called by `<CR>` on a span that has a `kind`
---@return circuit.Block[]
function M.from_page(page, follow)
  ---@param spans circuit.Span[]
  ---@param prefix? string
  local function cell(spans, prefix)
    local text, marks = prefix or "", {}
    for _, span in ipairs(spans) do
      local mark = { from = #text + 1, to = #text + #span.text, group = span.code and "CircuitCode" }
      if span.kind then
        mark.group = span.kind == "gap" and "CircuitGap" or "CircuitLink"
        mark.follow = function()
          follow(span)
        end
      end
      marks[#marks + 1] = mark.group and mark or nil
      text = text .. span.text
    end
    return { text = M.printable(text), marks = marks }
  end

  local blocks = {}
  for _, block in ipairs(page) do
    if block.type == "table" then
      local converted = { kind = "table", cells = {}, right = {}, rows = {} }
      for index, column in ipairs(block.columns) do
        converted.cells[index], converted.right[index] = cell({}, column.title), column.right
      end
      for index, row in ipairs(block.rows) do
        converted.rows[index] = vim.tbl_map(cell, row)
      end
      table.insert(blocks, converted)
    elseif block.type == "heading" then
      table.insert(blocks, { kind = "heading", cells = { cell(block.spans, ("#"):rep(block.level) .. " ") } })
    else
      for _, spans in ipairs(block.items or { block.spans }) do
        table.insert(blocks, { kind = "text", cells = { cell(spans, block.items and "- ") } })
      end
    end
    table.insert(blocks, M.plain(""))
  end
  return blocks
end

return M
