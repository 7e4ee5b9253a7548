local user = require("user")

local M = {}

local function hover()
  vim.lsp.buf.hover()
  local window = user.sees("a hover", function()
    return vim.b.lsp_floating_preview
  end)
  return user.text(vim.api.nvim_win_get_buf(window))
end

--- The virtual text on the lines of the current buffer's entry that has this id.
---@return string text
---@return integer? line
local function lens_of(id)
  user.goes_to(('id = "%s"'):format(id))
  local row = vim.fn.line(".") - 1
  local marks = vim.api.nvim_buf_get_extmarks(0, -1, { row - 1, 0 }, { row, -1 }, { details = true })
  for _, mark in ipairs(marks) do
    local chunks = mark[4].virt_text or {}
    if chunks[1] and chunks[1][2] == "LspCodeLens" then
      return chunks[1][1], mark[2] + 1
    end
  end
  return ""
end

function M.a_typo_is_underlined_and_clears()
  user.opens(user.DEVICES)
  user.replaces('"wgmma"', '"wgmna"')
  user.sees("the underline", function()
    return vim.list_contains(user.highlighted(0, "DiagnosticUnderlineError"), '"wgmna"')
  end)
  user.replaces("wgmna", "wgmma")
  user.sees("the underline clear", function()
    return #user.errors() == 0 and #user.highlighted(0, "DiagnosticUnderlineError") == 0
  end)
end

function M.circuits_and_the_configuration_are_checked()
  user.opens("kernels/circuits/blocks/decoder.toml")
  user.replaces('"rms_norm"', '"rms_nrom"')
  user.sees("the circuit's error", function()
    return vim.list_contains(user.highlighted(0, "DiagnosticUnderlineError"), '"rms_nrom"')
  end)
  vim.fn.writefile({ "severity = 3" }, "circuit-ls.toml")
  user.opens("circuit-ls.toml")
  user.sees("the configuration's error", function()
    return user.errors()[1]
  end)
end

function M.the_hover_of_a_device_shows_its_roofline()
  user.opens(user.DEVICES)
  user.goes_to("h100-sxm", 2)
  local text = hover()
  assert(user.has(text, "NVIDIA H100 SXM") and user.has(text:lower(), "ridge"), text)
end

function M.the_hover_of_a_kernel_shows_its_compute_unit()
  user.opens(user.FUSIONS)
  user.goes_to('func = "gemv_bf16"', 10)
  local text = hover()
  assert(user.has(text, "gemv::gemv_bf16") and user.has(text, "cuda_core"), text)
end

function M.a_closed_registry_rewritten_on_disk_changes_the_diagnostics()
  user.opens(user.FUSIONS)
  user.goes_to('func = "add_rms_norm"', 10)
  hover() -- by now the server has read the families
  local function complaint()
    return vim.iter(vim.diagnostic.get(0)):find(function(diagnostic)
      return user.has(diagnostic.message, "add_rms_norm")
    end)
  end
  user.same(nil, complaint())
  user.rewrites(user.FAMILIES, "::add_rms_norm", "::renamed")
  user.sees("the kernel lose its family", complaint)
  user.rewrites(user.FAMILIES, "::renamed", "::add_rms_norm")
  user.sees("the finding clear", function()
    return not complaint()
  end)
end

function M.the_severity_setting_reaches_a_running_server()
  user.opens(user.DEVICES)
  user.replaces("l2_mb", "l2_mbb")
  local code = user.sees("a finding", function()
    return vim.diagnostic.get(0, { lnum = vim.fn.line(".") - 1 })[1]
  end).code
  require("circuit").setup({ settings = { severity = { [code] = "hint" } } })
  user.sees("it become a hint", function()
    return vim.diagnostic.get(0, { lnum = vim.fn.line(".") - 1, severity = vim.diagnostic.severity.HINT })[1]
  end)
end

function M.a_lens_follows_an_unsaved_edit()
  user.opens(user.FUSIONS)
  user.sees("the rule chosen", function()
    return lens_of("add_norm_fused"):find("%%.*%d+ plans")
  end)
  user.replaces("priority = 50", "priority = 0")
  user.sees("the rule lose", function()
    return lens_of("add_norm_fused"):lower():find("no plan")
  end)
end

function M.the_lens_of_a_device_opens_its_report()
  user.opens(user.DEVICES)
  local lens_line = user.sees("the lens", function()
    local text, line = lens_of("h200-sxm")
    return user.has(text, "tok/s") and line
  end)
  vim.fn.cursor(lens_line, 1)
  vim.lsp.codelens.run()
  user.sees_in("report", "on NVIDIA H200")
  user.same(2, #vim.api.nvim_list_wins())
end

--- Completes at the end of `keys`, and accepts the item with this label.
local function completes(keys, label)
  local function choose()
    local index = vim.fn.indexof(vim.fn.complete_info({ "items" }).items, ("v:val.abbr ==# '%s'"):format(label))
    assert(index >= 0, "no item " .. label)
    vim.api.nvim_select_popupmenu_item(index, true, true, {})
  end
  vim.api.nvim_input(keys .. "<C-x><C-o>")
  user.lets_neovim_run_until("the menu", function()
    return vim.fn.pumvisible() == 1
  end)
  choose()
  user.lets_neovim_run_until("the menu close", function()
    return vim.fn.pumvisible() == 0
  end)
end

function M.a_node_is_written_with_completion_alone()
  user.opens("kernels/circuits/dense.toml")
  vim.o.completeopt = "menuone,noselect"
  user.goes_to('out = [{ edge = "normed"')
  completes("o<CR>node", "[[block.head.node]]")
  user.lets_neovim_run_until("the new edge's finding", function()
    return vim.diagnostic.get(0)[1] and user.has(user.text(0), 'edge = "new_edge"')
  end)
  completes('<Esc>/id = "lm_head"<CR>/normed<CR>ct"', "new_edge")
  user.lets_neovim_run_until("no finding", function()
    return user.has(user.text(0), 'in = ["new_edge"]') and #vim.diagnostic.get(0) == 0
  end)
end

function M.a_recipe_is_drafted_by_a_code_action_or_the_command()
  user.opens("kernels/circuits/INSTANCES.toml")
  user.picks("Draft a recipe for example/dense-70b-fp8")
  vim.lsp.buf.code_action()
  user.sees("the recipe", function()
    return user.has(user.text(0), 'checkpoint = "example/dense-70b-fp8"')
  end)
  vim.cmd.CircuitDraftRecipe()
  user.is_told("every config in the checkout has a recipe")
  user.same({}, user.errors())
end

function M.a_rename_reaches_the_unsaved_audit_table()
  local audit = "kernels/circuits/ROUTING-AUDIT.md"
  vim.fn.writefile({ "| Rule | Numerics | Citation |", "|---|---|---|", "| `argmax` | reference | none |" }, audit)
  user.opens(audit)
  local buffer = vim.api.nvim_get_current_buf()
  vim.api.nvim_buf_set_lines(buffer, 0, 0, false, { "# Audit", "" })
  vim.wait(500) -- Neovim holds an edit back for a moment
  user.opens(user.FUSIONS)
  user.goes_to('id = "argmax"', 8)
  vim.lsp.buf.rename("greedy")
  user.sees("the row renamed", function()
    return vim.fn.getbufoneline(buffer, 5) == "| `greedy` | reference | none |"
  end)
end

function M.inlay_hints_show()
  user.opens(user.DEVICES)
  user.sees("a hint", function()
    return vim.lsp.inlay_hint.get({ bufnr = 0 })[1]
  end)
end

return M
