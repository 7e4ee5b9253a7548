--- Says why there is no fresh report.
local markdown = require("circuit.preview.markdown")
local project = require("circuit.project")

local MAX_LISTED_PROBLEMS = 5

---@class circuit.Problem : lsp.Location
---@field message string

---@param text string
local function line(text)
  return markdown.plain(text, "CircuitBanner")
end

--- The server's own explanation, without its title.
---@param text string Markdown
---@return string
local function explanation(text)
  local parts = {}
  for _, block in ipairs(markdown.parse(text)) do
    if block.kind ~= "heading" and block.cells[1].text ~= "" then
      table.insert(parts, block.cells[1].text)
    end
  end
  return table.concat(parts, " ")
end

---@param summary string
---@param root string
---@param result? { markdown: string, problems: circuit.Problem[] }
---@param failure? string why there is no result
---@return circuit.Block[]
return function(summary, root, result, failure)
  local problems = result and result.problems or {}
  if #problems == 0 then
    return { line(("%s. %s"):format(summary, result and explanation(result.markdown) or failure or "")) }
  end
  local blocks =
    { line(("%s. The registries have %d error%s:"):format(summary, #problems, #problems == 1 and "" or "s")) }
  for _, problem in ipairs(vim.list_slice(problems, 1, MAX_LISTED_PROBLEMS)) do
    local block = line(("- %s: %s"):format(project.place(root, problem), problem.message))
    block.location = problem
    table.insert(blocks, block)
  end
  if #problems > MAX_LISTED_PROBLEMS then
    table.insert(blocks, line(("- and %d more"):format(#problems - MAX_LISTED_PROBLEMS)))
  end
  return blocks
end
