local user = require("user")

local M = {}

local BANDWIDTH = "memory_bandwidth_gbps = "

local function open_report()
  user.opens(user.DEVICES)
  vim.cmd.CircuitReport()
  return user.sees_in("report", "3350 GB/s")
end

local function decode_rate(panel)
  return panel.text:match("| decode C=1 [^|]*|[^|]*| *([%d.]+) |")
end

local function top_line(panel)
  return vim.fn.getbufoneline(panel.buffer, vim.fn.line("w0", panel.window))
end

local function scroll_to(panel, text)
  vim.api.nvim_win_call(panel.window, function()
    user.goes_to(text)
    vim.cmd("normal! zt")
  end)
end

local function follow(panel, text, columns_in)
  vim.api.nvim_set_current_win(panel.window)
  user.goes_to(text, columns_in)
  user.presses("<CR>")
  user.sees("the jump", function()
    return vim.api.nvim_get_current_win() ~= panel.window
  end)
  return { vim.fn.expand("%:."), vim.api.nvim_get_current_line() }
end

function M.it_opens_read_only_and_leaves_the_cursor()
  user.opens(user.DEVICES)
  user.goes_to("sm_count")
  local before = { vim.api.nvim_get_current_win(), vim.fn.getpos(".") }
  vim.cmd.CircuitReport()
  local panel = user.sees_in("report", "## Roofline estimates")
  user.same(before, { vim.api.nvim_get_current_win(), vim.fn.getpos(".") })
  user.same(false, vim.bo[panel.buffer].modifiable)
  local headings = vim.iter(panel.text:gmatch("## ([^\n]*)")):take(4):totable()
  user.same(
    { "Does it serve C=16 at a context of 4k?", "How fast is it?", "What to work on", "The plan at C=16" },
    headings
  )
  assert(panel.text:find("| rope %+ kv_write +| rope_cache_fused +|"), panel.text)
  assert(user.has(panel.bar, "example/dense-8b-speculative (recipe) on h100-sxm"), panel.bar)
  vim.cmd.CircuitReport()
  user.same(2, #vim.api.nvim_list_wins())
  vim.api.nvim_set_current_win(panel.window)
  user.presses("q")
  user.same(1, #vim.api.nvim_list_wins())
end

function M.an_unsaved_bandwidth_edit_changes_its_figures()
  local before = open_report()
  user.same({}, user.highlighted(before.buffer, "CircuitChanged"))
  scroll_to(before, "## Memory fit")
  user.replaces(BANDWIDTH .. "3350", BANDWIDTH .. "1675")
  local after = user.sees_in("report", "1675 GB/s")
  assert(math.abs(decode_rate(before) / decode_rate(after) - 2) < 0.01, decode_rate(after))
  local changed = user.highlighted(after.buffer, "CircuitChanged")
  assert(vim.list_contains(changed, "1675") and vim.list_contains(changed, decode_rate(after)), vim.inspect(changed))
  assert(not user.has(table.concat(changed), "132"), "the SM count is marked")
  user.same({ "## Memory fit", true }, { top_line(after), vim.bo.modified })
end

function M.it_keeps_the_last_good_report_under_a_banner()
  local good = open_report()
  scroll_to(good, "## Memory fit")
  user.replaces(BANDWIDTH .. "3350", BANDWIDTH .. '"fast"')
  local stale = user.sees_in("report", "Last good report")
  assert(user.has(stale.bar, "Last good report") and user.has(stale.text, good.text), stale.text)
  user.same("## Memory fit", top_line(stale))
  user.goes_to("schema_version")
  user.same({ user.DEVICES, BANDWIDTH .. '"fast"' }, follow(stale, "kernels/DEVICES.toml:"))
  user.replaces('"fast"', "3350")
  user.sees("the banner go", function()
    return user.panel("report").text == good.text
  end)
end

function M.on_demand_it_waits_to_be_asked()
  require("circuit").setup({ refresh = "on_demand" })
  local before = open_report()
  user.replaces(BANDWIDTH .. "3350", BANDWIDTH .. "1675")
  user.same(before.text, user.sees_in("report", "out of date").text)
  user.replaces(BANDWIDTH .. "1675", BANDWIDTH .. "1234")
  vim.api.nvim_set_current_win(before.window)
  user.presses("R")
  user.sees_in("report", "1234 GB/s")
end

function M.it_opens_from_any_buffer_and_follows_the_disk()
  vim.cmd.CircuitReport("h200-sxm")
  user.sees_in("report", "4800 GB/s")
  user.rewrites(user.DEVICES, BANDWIDTH .. "4800", BANDWIDTH .. "4321")
  user.sees_in("report", "4321 GB/s")
end

function M.its_arguments_are_completed_and_checked()
  user.same({ "example/dense-70b-fp8" }, vim.fn.getcompletion("CircuitReport 70b", "cmdline"))
  user.same({ "h100-sxm", "h200-sxm" }, vim.fn.getcompletion("CircuitReport! example/dense-8b h", "cmdline"))
  user.same({}, vim.fn.getcompletion("CircuitTarget example/dense-8b b200 ", "cmdline"))
  vim.cmd("CircuitReport example/dense-70b-fp8 b200")
  user.sees_in("report", "example/dense-70b-fp8 (declared formats) on b200")
  vim.cmd("CircuitReport example/dense-70b-fp8 b201")
  assert(not user.has(user.sees_in("report", "b201").text, "## Inputs"), "another target's report stayed")
end

function M.a_checkpoint_may_be_a_relative_path()
  vim.cmd.cd("kernels/circuits")
  vim.cmd("CircuitReport configs/example--dense-70b-fp8 gb300")
  assert(user.has(user.sees_in("report", "on gb300").text, "W8A"), "not the FP8 model")
end

function M.the_chosen_target_turns_the_report_and_outlives_the_server()
  open_report()
  user.picks("example/dense-70b-fp8", "gb300")
  vim.cmd.CircuitTarget()
  local panel = user.sees_in("report", "example/dense-70b-fp8 (declared formats) on gb300")
  user.same({}, user.highlighted(panel.buffer, "CircuitChanged"))
  vim.api.nvim_win_close(panel.window, true)
  vim.lsp.get_clients()[1]:stop()
  user.sees("the server end", function()
    return #vim.lsp.get_clients() == 0
  end)
  vim.cmd.CircuitReport()
  user.sees_in("report", "example/dense-70b-fp8 (declared formats) on gb300")
end

function M.two_checkouts_keep_their_own_findings_and_reports()
  user.same(0, vim.system({ "circuit-ls", "example", "../other" }):wait().code)
  user.rewrites("../other/" .. user.DEVICES, BANDWIDTH .. "3350", BANDWIDTH .. "1675")
  local first = open_report()
  vim.cmd.tabnew()
  user.opens("../other/" .. user.DEVICES)
  vim.cmd.CircuitReport()
  user.sees_in("report", "1675 GB/s")
  user.replaces(BANDWIDTH .. "1675", BANDWIDTH .. "true")
  user.sees_in("report", "Last good report")
  vim.cmd.tabfirst()
  vim.cmd.CircuitReport()
  user.same({ first.text, {} }, { user.sees_in("report", "3350 GB/s").text, user.errors() })
end

function M.enter_goes_to_a_definition()
  local panel = open_report()
  user.same({ user.FUSIONS, 'id = "add_norm_fused"' }, follow(panel, "rule=add_norm_fused", 8))
  user.same({ user.DEVICES, 'id = "h100-sxm"' }, follow(panel, "(h100-sxm)"))
  user.same(2, #vim.api.nvim_list_wins())
end

function M.enter_on_a_cause_goes_to_its_place()
  local panel = open_report()
  local position, file = panel.text:match("%(((kernels/%S+):%d+:%d+)%)")
  user.same(file, follow(panel, position)[1])
end

function M.a_device_that_is_gone_is_kept_and_the_banner_offers_the_picker()
  open_report()
  vim.cmd("CircuitTarget h200-sxm")
  user.sees_in("report", "on h200-sxm")
  user.replaces('id = "h200-sxm"', 'id = "h200-pcie"')
  local panel = user.sees_in("report", "The project does not have h200-sxm")
  assert(user.has(panel.bar, "on h200-sxm") and user.has(panel.bar, "Last good report"), panel.bar)
  user.picks("example/dense-8b", "h200-pcie")
  vim.api.nvim_set_current_win(panel.window)
  user.goes_to(":CircuitTarget")
  user.presses("<CR>")
  assert(not user.has(user.sees_in("report", "on h200-pcie").text, "does not have"), "the banner stayed")
end

function M.the_status_line_names_the_chosen_target()
  local function sees_status(text)
    user.sees(text, function()
      return vim.api.nvim_eval_statusline("%{v:lua.require'circuit'.status()}", { maxwidth = 200 }).str == text
    end)
  end
  user.same("", require("circuit").status())
  user.opens(user.DEVICES)
  sees_status("example/dense-8b-speculative (recipe) on h100-sxm")
  vim.cmd("CircuitTarget example/dense-8b h200-sxm")
  sees_status("example/dense-8b (declared formats) on h200-sxm")
  user.replaces('id = "h200-sxm"', 'id = "h200-sxn"')
  sees_status("example/dense-8b (declared formats) on h200-sxm [missing]")
end

function M.the_workload_changes_the_expected_time()
  local before = open_report()
  vim.cmd("CircuitWorkload 24 16k")
  local after = user.sees_in("report", "concurrency 24, context 16384")
  assert(user.has(after.text, "C=24") and not user.has(before.text, "C=24"), after.text)
  vim.cmd("CircuitWorkload many")
  user.is_told("expected a concurrency")
end

function M.enter_on_a_gap_drafts_its_rule()
  vim.cmd("CircuitReport example/dense-70b-fp8")
  local panel = user.sees_in("report", "## Sites with no rule")
  user.picks("attention::paged_decode_fp8")
  local file, line = unpack(follow(panel, "no rule for attn.attend", 14))
  user.same({ user.FUSIONS, true, true }, { file, user.has(line, "TODO"), vim.bo.modified })
  user.sees("the gap close", function()
    local shown = user.panel("report")
    return not user.has(shown.text, "## Sites with no rule") and not user.has(shown.bar, "Last good")
  end)
end

function M.a_place_in_a_failure_is_a_link()
  local config = "kernels/circuits/configs/example--dense-70b-fp8/config.json"
  user.rewrites(config, '"hidden_size"', '"hidden_size" "')
  vim.cmd("CircuitReport example/dense-70b-fp8")
  local file, line = unpack(follow(user.sees_in("report", "No report"), "config.json:"))
  user.same({ config, true }, { file, user.has(line, "hidden_size") })
end

function M.the_bang_opens_the_html_of_unsaved_buffers()
  local opened
  vim.ui.open = function(path) ---@diagnostic disable-line: duplicate-set-field
    opened = path
  end
  open_report()
  user.replaces(BANDWIDTH .. "3350", BANDWIDTH .. "1675")
  vim.cmd("CircuitReport!")
  user.is_told("opened")
  local html = table.concat(vim.fn.readfile(opened))
  assert(user.has(html, "<svg") and user.has(html, "1675 GB/s"), opened)
  user.sees_in("report", "1675 GB/s")
end

function M.markup_in_a_name_stays_text()
  open_report()
  user.replaces('"NVIDIA H100 SXM"', [['a|b `c` **d** <i> &lt; \ %f']])
  user.sees_in("report", [[| a|b `c` **d** <i> &lt; \ %f (sm_90a]])
end

function M.impact_names_what_an_unsaved_edit_does()
  for _, step in ipairs({ "init", "add .", "-c user.name=test -c user.email=test@example.invalid commit -m base" }) do
    user.same(0, vim.system(vim.split("git " .. step, " ")):wait().code)
  end
  user.opens(user.FUSIONS)
  user.replaces("priority = 50", "priority = 0")
  vim.cmd.CircuitImpact()
  local panel = user.sees_in("impact", "add_norm_fused")
  vim.api.nvim_win_call(panel.window, function()
    user.presses('"agy')
  end)
  assert(user.has(vim.fn.getreg("a"), "|---"), vim.fn.getreg("a"))
  user.replaces("priority = 0", "priority = 1")
  user.sees_in("impact", "out of date")
  vim.cmd.CircuitImpact("no-such-branch")
  user.same(1, #vim.split(user.sees_in("impact", "no-such-branch").text, "add_norm_fused"))
end

return M
