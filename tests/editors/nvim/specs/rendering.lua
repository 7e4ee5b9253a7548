--- How Markdown is set in a panel. No server runs.
local Panel = require("circuit.preview.panel")
local user = require("user")

local M = {}

---@param width integer
---@param ... string[] successive versions of the text
local function shown(width, ...)
  vim.o.columns = width
  local panel = Panel.open("report", "/project")
  for _, lines in ipairs({ ... }) do
    panel:show(table.concat(lines, "\n"), true)
  end
  return vim.api.nvim_buf_get_lines(panel.buffer, 0, -1, false), panel.buffer
end

function M.columns_are_aligned_by_display_width()
  user.same({
    "| site |     ms |",
    "|------|--------|",
    "| 🚀é  |    1.5 |",
    "| a|b  | 100.25 |",
    "| c    |        |",
  }, (shown(80, { "| site | ms |", "|---|---:|", "| 🚀é | 1.5 |", "| `a\\|b` | 100.25 |", "| c |" })))
end

function M.long_text_wraps_to_the_window()
  local words = ("word "):rep(7) .. "end"
  user.same({
    "- word word word word word word word",
    "  end",
    "",
    "| key | word word word word word word |",
    "|     | word end                      |",
  }, (shown(39, { "- " .. words, "", "| | |", "|---|---|", "| key | " .. words .. " |" })))
end

function M.a_table_too_wide_to_fit_keeps_its_rows_whole()
  local row = ("| %s | %s |"):format(("x"):rep(30), ("word "):rep(20) .. "end")
  user.same({ row }, (shown(40, { "| | |", "|---|---|", row })))
end

function M.escapes_and_code_become_plain_text()
  local lines, buffer = shown(80, { "\\*\\*a\\*\\* \\<b> &lt; `` `c` `` **d** 2 ** 3 `open\27", "```", "**e**", "```" })
  user.same({ "**a** <b> < `c` d 2 ** 3 `open ", "**e**" }, lines)
  user.same(
    { { "`c`" }, { "d" } },
    { user.highlighted(buffer, "CircuitCode"), user.highlighted(buffer, "CircuitStrong") }
  )
end

function M.changes_are_marked_in_rows_that_moved()
  local _, buffer = shown(
    80,
    { "## Gaps", "Step 1.5 ms of 9.", "| site | share |", "|---|---|", "| a | 60% |", "| b | 30% |", "| c | 10% |" },
    { "## Gaps", "Step 2.5 ms of 9.", "| site | share |", "|---|---|", "| b | 70% |", "| c | 10% |", "| d | 20% |" }
  )
  user.same({ "2.5", "70%", "d", "20%" }, user.highlighted(buffer, "CircuitChanged"))
end

function M.the_view_stays_with_its_section_when_lines_come_above_it()
  local tail = vim.split("## Second\nkept" .. ("\nfiller"):rep(50), "\n")
  local _, buffer = shown(80, vim.list_extend({ "## First" }, tail))
  local window = vim.fn.bufwinid(buffer)
  vim.fn.win_execute(window, "normal! 3Gzt")
  local lines = shown(80, vim.list_extend({ "## First", "new", "new" }, tail))
  user.same({ "kept", "kept" }, { lines[vim.fn.line("w0", window)], lines[vim.fn.line(".", window)] })
end

return M
