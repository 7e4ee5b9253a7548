--- The walkthrough of docs/editing.md, typed key by key into a second Neovim that has only the plugin.
local command = { "nvim", "--embed", "--headless", "--clean", "-n", "--cmd", "set runtimepath+=" .. arg[1] }
local editor = vim.fn.jobstart(command, { rpc = true })

local function lua(code, ...)
  return vim.rpcrequest(editor, "nvim_exec_lua", code, { ... })
end

local function types(keys)
  for burst in keys:gsub("<Tab>", "\n<Tab>\n"):gmatch("[^\n]+") do
    vim.rpcrequest(editor, "nvim_input", burst)
    lua("return 0") -- answered once the keys have been taken
  end
end

local function sees(what, code, ...)
  local arguments = { ... }
  local seen = vim.wait(60000, function()
    return lua(code, unpack(arguments)) == true
  end, 20)
  local around = "return vim.fn.getline(math.max(vim.fn.line('.') - 12, 1), vim.fn.line('.') + 12)"
  assert(seen, ("never saw %s in\n%s"):format(what, table.concat(lua(around), "\n")))
end

local function sees_line(text)
  sees(text, "return vim.api.nvim_get_current_line() == ...", text)
end

local function sees_codes(codes)
  local code = "return vim.iter(vim.diagnostic.get(0)):map(function(d) return d.code end):join(' ') == ..."
  sees("the findings " .. codes, code, codes)
end

local function picks(word)
  sees("a menu", "return vim.fn.pumvisible() == 1")
  for _ = 1, 60 do
    local menu = lua("return vim.fn.complete_info({ 'items', 'selected' })")
    local item = menu.items[menu.selected + 1]
    if item and (item.abbr == word or item.word == word) then
      return types("<C-y>")
    end
    types("<C-n>")
  end
  error("the menu lacks " .. word)
end

local function completes(typed, word)
  types(typed .. "<C-x><C-o>")
  picks(word)
end

local function fixes(title)
  lua("_G.wanted, _G.chosen = ..., false", title)
  types("gra")
  sees("the fix " .. title, "return _G.chosen")
end

lua([[
  require("circuit").setup()
  vim.o.completeopt = "menuone,noselect"
  vim.ui.select = function(items, options, choose)
    local item = vim.iter(items):find(function(each) return vim.startswith(options.format_item(each), _G.wanted) end)
    choose(item)
    _G.chosen = item ~= nil
  end
]])
types(":edit kernels/hopper/common/FUSIONS.toml<CR>")
sees("the server", "return #vim.lsp.get_clients({ bufnr = 0 }) > 0")

completes("Go<CR>rule", "[[rule]]")
sees_line('id = "new_rule"')
types("down_pair<Tab>")
completes("lin", "linear")
sees_line('pattern = [{ op = "linear" }]')
types("<Tab>")
completes("gem", "gemv")
types("<Tab>gemv_pair<Tab><Tab>")
completes("gem", "gemv")
types("<Tab>2<Tab>16<Tab>")
completes("mu", "multi_seq")
types("<Tab><Tab>20<Tab>illustrative<Esc>")

sees_codes("pattern-missing-role kernel-in-no-family")
types("?^pattern<CR>")
fixes("Add the missing key `role`")
types('f,f"ci"')
completes("do", "down")
completes("<Right>, we", "weight")
completes("bf", "bf16")
types("<Esc>")
sees_line('pattern = [{ op = "linear", role = "down", weight = "bf16" }]')

sees_codes("kernel-in-no-family")
types("j")
fixes("Draft a new family")
sees_codes("policy-violation")
types("kk")
fixes("Draft an exemption")
sees_codes("")
types(":wall<CR>")
vim.fn.jobstop(editor)
