-- --params_override: turns each key of its tree into an override of a macro or a parameter, a flag or a note.
local aliases = require "params_aliases"
local host = require "host"
local layout = require "layout"
local macros = require "macros"
local overrides = require "overrides"
local pass = require "pass"
local trees = require "params_tree"
local types = require "params_types"
local values = require "values"

local params = {}

local function is_macro(key)
  return macros.is_name(key) or macros.is_assigned(key)
end

local function look_up(choices, value, key)
  if choices[value] ~= nil then return choices[value] end
  local known = values.sorted_keys(choices)
  for i, choice in ipairs(known) do known[i] = values.describe(choice) end
  pass.raise(("%s: expected one of %s, but got %s"):format(key, table.concat(known, ", "), values.describe(value)))
end

local function converted(target, node, override, key, old)
  local like = target.like
  if like ~= nil and node.kind == "list" then like = { type = "list", items = { like } } end
  local given = types.for_macro(node, like, { name = key, anchor = override.anchor })
  if type(target.convert) == "table" then return values.freeze(look_up(target.convert, given, key), key) end
  local ok, result = pass.attempt(target.convert, values.expose(given), values.expose(old))
  if ok then return values.freeze(result, key) end
  if result.unset or not result.text then error(result) end
  pass.raise(("%s: cannot convert %s: %s"):format(key, values.describe(given), result.text), result.place)
end

local function refuse_lacking(target, node, key, place)
  if types.is_null(node) or (node.kind ~= "scalar" and #node == 0) then return end
  local only = target.only
  if only ~= nil and node.kind == "scalar" and types.for_macro(node, nil, { name = key }) == only then return end
  pass.report("error", place, ("%s: gimlet lacks %s; %s"):format(key, target.lacks,
    only == nil and "remove the key" or ("the key can only be %s"):format(values.describe(only))))
end

-- A flag is for one command, so one that a run has stored sets nothing.
local function set_flag(walk, target, node, key, place)
  if not walk.argument.must_act then return end
  local override = { name = key, place = place }
  local ok, value = overrides.attempt(override, function()
    if target.convert then return converted(target, node, override, key) end
    return types.for_macro(node, aliases.FLAGS[target.to], override)
  end)
  if not ok then return pass.report("error", place, value.text) end
  local is_set = value and value ~= values.NIL and value ~= values.NONE
  table.insert(pass.flags, { name = target.to:sub(3), value = is_set and tostring(value) or nil })
end

-- A walk is { argument, add, ignored, reason }: `reason` is set below a key that is ignored.
local function set(walk, target, node, key, place)
  if target.lacks then return refuse_lacking(target, node, key, place) end
  if aliases.FLAGS[target.to] ~= nil then return set_flag(walk, target, node, key, place) end
  local override = { name = target.to, place = place, must_act = walk.argument.must_act, anchor = walk.argument.anchor }
  local function convert(_, old) return converted(target, node, override, key, old) end
  if is_macro(target.to) then
    override.compute = target.convert and convert or function(like) return types.for_macro(node, like, override) end
  else
    override.binding = function()
      local name = overrides.parse_target(target.to, macros.names())
      return name, (target.convert and convert or types.for_parameter)(node)
    end
  end
  walk.add(override)
end

local function has_keys_below(key)
  for declared in next, pass.foreign_keys do
    if declared:sub(1, #key + 1) == key .. "." then return true end
  end
  return false
end

local function is_path(key)
  local first = key:match "^[^.]*"
  return first == "scope" or first == "builtin" or first:find "/" or host.component(first)
end

local function refuse_unknown(key, place)
  if #pass.failures > 0 then -- The file that declares it may have ended early.
    if pass.failures[1].unset and layout.mentions((key:gsub("%p", "%%%0"))) > 0 then
      pass.report("error", place, ("the alias '%s' must be declared before %s is read")
        :format(key, pass.failures[1].unset))
    end
    return
  end
  local known = values.sorted_keys(pass.foreign_keys)
  for _, name in ipairs(macros.names()) do table.insert(known, name) end
  for _, name in ipairs(host.component_names()) do table.insert(known, name .. (key:match "%..*" or "")) end
  pass.report("error", place, ("unknown key '%s': it is no macro, parameter or alias%s")
    :format(key, host.hint(key, known)))
end

local function ignore(walk, reason, key)
  if not walk.ignored[reason] then table.insert(walk.ignored, reason) end
  walk.ignored[reason] = walk.ignored[reason] or {}
  table.insert(walk.ignored[reason], key)
end

local function check_form(check, node, key, place)
  local ok, failure = pass.attempt(function() check(values.expose(types.for_macro(node, nil, { name = key }))) end)
  if ok then return end
  if failure.unset or not failure.text then error(failure) end
  pass.report("error", place, ("%s: %s"):format(key, failure.text))
end

local function place_of(walk, key, in_file)
  local argument = walk.argument.place
  if in_file then return values.altered(in_file, { folder = argument.folder }) end
  return walk.argument.params and values.altered(argument, { file = "--params_override " .. key }) or argument
end

local visit

local function visit_entries(walk, map, prefix)
  for _, entry in ipairs(map) do
    local key = prefix .. entry.key
    local place = place_of(walk, key, entry.place)
    if entry.key:find "%." then
      pass.report("error", place,
        ("unknown key '%s': in YAML and JSON a dot does not nest; write {a: {b: 1}}, or a.b=1"):format(key))
    else
      visit(walk, entry.node, key, place)
    end
  end
end

function visit(walk, node, key, place)
  local declared, is_empty = pass.foreign_keys[key], types.is_null(node) or (node.kind == "map" and #node == 0)
  local is_section = node.kind == "map" and not is_empty
  if declared and declared.reason and not (is_section and has_keys_below(key)) then
    if declared.check and not is_empty then check_form(declared.check, node, key, place) end
    ignore(walk, declared.reason, key)
  elseif declared and not declared.reason then
    for _, target in ipairs(declared) do set(walk, target, node, key, place) end
  elseif is_macro(key) and not has_keys_below(key) then
    set(walk, { to = key }, node, key, place)
  elseif is_section then
    local outer = walk.reason
    walk.reason = declared and declared.reason or outer
    visit_entries(walk, node, key .. ".")
    walk.reason = outer
  elseif walk.reason then
    ignore(walk, walk.reason, key)
  elseif is_path(key) and key:find "%." and not (is_empty and has_keys_below(key)) then
    set(walk, { to = key }, node, key, place)
  elseif not (is_empty and (has_keys_below(key) or host.component(key))) then
    refuse_unknown(key, place)
  end
end

-- Calls `add` with each override that an argument amounts to: a --params_override, or KEY=VALUE with a declared key.
function params.expand(argument, add)
  local walk = { argument = argument, add = add, ignored = {} }
  if argument.params then
    argument.tree = argument.tree or trees.read(argument.params)
    visit_entries(walk, argument.tree, "")
  else
    if argument.appends then pass.raise(("+= cannot go through the alias '%s'"):format(argument.name)) end
    visit(walk, trees.value(argument.value), argument.name, argument.place)
  end
  for _, reason in ipairs(argument.must_act and walk.ignored or {}) do
    pass.report("note", {}, ("ignoring %s: %s"):format(table.concat(walk.ignored[reason], ", "), reason))
  end
end

return params
