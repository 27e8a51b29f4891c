-- A module for reading the table of keys that keys.lua fills.
local given = {}

function given.refuse(format, ...)
  error(format:format(...), 0)
end

-- `default` is for a key that is absent, and `if_null`, or else `default` too, for one that is null.
function given.value(keys, key, default, if_null)
  if keys[key] == none and if_null ~= nil then return if_null end
  if keys[key] == nil or keys[key] == none then return default end
  return keys[key]
end

-- A list, or one item in its place.
function given.list(keys, key)
  local value = given.value(keys, key, {})
  return type(value) == "table" and value or { value }
end

local function names_of(choices)
  local names = {}
  for name in pairs(choices) do names[#names + 1] = name end
  return table.concat(names, ", ")
end

function given.choose(key, name, choices)
  return choices[name] or given.refuse("%s: gimlet lacks '%s'; it has %s", key, name, names_of(choices))
end

-- The mapping over `defaults`, which has every name that it may hold. There, `none` marks one that it must hold,
-- and that is of `required_type` if that is given.
function given.options(key, mapping, defaults, required_type)
  if type(mapping) ~= "table" then given.refuse("%s: expected a mapping, but got %s", key, mapping) end
  local options = {}
  for name, value in pairs(mapping) do
    if defaults[name] == nil and value ~= none then
      local known = next(defaults) and names_of(defaults) or "nothing"
      given.refuse("%s.%s: gimlet lacks this; here it takes %s", key, name, known)
    end
  end
  for name, default in pairs(defaults) do
    options[name] = given.value(mapping, name, default)
    if options[name] == none then given.refuse("%s.%s is missing", key, name) end
    local wanted = default == none and required_type or default ~= none and type(default)
    if wanted == "number" then options[name] = tonumber(options[name]) or options[name] end -- It may be in quotes.
    if wanted and type(options[name]) ~= wanted then
      given.refuse("%s.%s: expected a %s, but got %s", key, name, wanted, options[name])
    end
  end
  return options
end

return given
