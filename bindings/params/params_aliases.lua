-- What a config declares about another tool's keys: `aliases { ... }` and `ignored_keys(reason, { ... })`.
-- A key is in pass.foreign_keys as { place, reason, check }, or as { place, target, ... }.
-- A target is { to, convert, like }, or { lacks, only }.
local host = require "host"
local macros = require "macros"
local overrides = require "overrides"
local pass = require "pass"
local values = require "values"

local aliases = {}

local LIKE = { string = "", integer = 0, number = 0.0, boolean = false }
local FIELDS = { to = true, type = true, convert = true }
local LACK_FIELDS = { lacks = true, only = true }
local FORM = 'an alias is "MACRO", "component.parameter", { to = ..., type = ..., convert = ... }, '
  .. '{ lacks = ..., only = ... } or a list of those'

-- The flags that an alias may stand for, each with a value of its type. Their commands look in gm_program.flags.
aliases.FLAGS = { ["--output-dir"] = "", ["--batch-size"] = 0, ["--scores"] = false, ["--token-scores"] = false }

local function check_key(key)
  if type(key) ~= "string" or not key:find "^[^.]" or key:find "%.%." or key:find "%.$" then
    pass.raise(("a key is a dotted name such as \"trainer.train_steps\", but got %s"):format(tostring(key)))
  end
end

local function read_target(key, target)
  if type(target) == "string" then return { to = target } end
  local function refuse(why) pass.raise(("the alias '%s': %s"):format(key, why)) end
  if type(target) ~= "table" or type(target.lacks or target.to) ~= "string" then refuse(FORM) end
  for _, field in ipairs(values.sorted_keys(target)) do
    if not (target.lacks and LACK_FIELDS or FIELDS)[field] then refuse(("it has no '%s'; %s"):format(field, FORM)) end
  end
  if target.lacks then return { lacks = target.lacks, only = target.only } end
  if target.type and LIKE[target.type] == nil then refuse 'type is "string", "integer", "number" or "boolean"' end
  local convert = values.contents(target.convert)
  if convert and type(convert) ~= "function" and type(convert) ~= "table" then
    refuse "convert is a function, or a table of the values that the key takes"
  end
  if target.type and not convert then refuse "type is that of convert's argument, but it has no convert" end
  return { to = target.to, convert = convert, like = LIKE[target.type] }
end

function aliases.declare(declared, ...)
  declared = values.contents(declared)
  if type(declared) ~= "table" or select("#", ...) > 0 then pass.raise 'write aliases { ["their.key"] = "MACRO" }' end
  for _, key in ipairs(values.sorted_keys(declared)) do
    check_key(key)
    local given, alias = values.contents(declared[key]), { place = pass.place() }
    for i, target in ipairs(type(given) == "table" and given[1] and given or { given }) do
      alias[i] = read_target(key, values.contents(target))
    end
    pass.foreign_keys[key] = alias
  end
end

function aliases.ignore(reason, keys, ...)
  keys = values.contents(keys)
  if type(reason) ~= "string" or type(keys) ~= "table" or select("#", ...) > 0 then
    pass.raise 'write ignored_keys("the reason", { "their.key", ... })'
  end
  for _, index in ipairs(values.sorted_keys(keys)) do
    local key, check = keys[index], nil
    if type(index) == "string" and type(values.contents(key)) == "function" then key, check = index, key end
    check_key(key)
    pass.foreign_keys[key] = { place = pass.place(), reason = reason, check = values.contents(check) }
  end
end

local function check_target(to)
  if not to or macros.is_assigned(to) or aliases.FLAGS[to] ~= nil then return end
  if to:find "^%-" then
    pass.raise(("the flags that it may stand for are %s"):format(table.concat(values.sorted_keys(aliases.FLAGS), ", ")))
  end
  local name = overrides.parse_target(to, macros.names())
  if not name.builtin and not host.has_parameter(name.text, name.path[1]) then
    pass.raise(("%s has no parameter '%s'"):format(name.text, name.path[1]))
  end
end

-- An alias that leads nowhere is an error even if nobody gives its key.
function aliases.check()
  for _, key in ipairs(values.sorted_keys(pass.foreign_keys)) do
    local alias = pass.foreign_keys[key]
    for _, target in ipairs(alias) do
      local ok, failure = pass.attempt(check_target, target.to)
      if not ok then pass.report("error", alias.place, ("the alias '%s': %s"):format(key, failure.text)) end
    end
  end
end

return aliases
