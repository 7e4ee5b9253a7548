# What selene needs to know of Neovim. lua-language-server checks the uses of `vim`.
base: lua51
globals:
  vim:
    any: true
