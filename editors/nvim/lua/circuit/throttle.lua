--- Folds a burst of calls into one, which runs `delay_ms` after the first of them.
---@param delay_ms integer
---@param action function
---@return function
return function(delay_ms, action)
  local scheduled = false
  return function()
    if not scheduled then
      scheduled = true
      vim.defer_fn(function()
        scheduled = false
        action()
      end, delay_ms)
    end
  end
end
