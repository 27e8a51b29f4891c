-- `define`: checks a component's schema, and registers it.
local files = require "files"
local host = require "host"
local layout = require "layout"
local modules = require "modules"
local pass = require "pass"
local values = require "values"

local definitions = {}

-- For each kind: its functions, of which it must have the first.
local KINDS = { layer = { "apply" }, loss = { "apply" }, model = { "objective", "predict" }, schedule = { "at" } }
local PLAIN = { boolean = "true or false", integer = "a whole number", number = "a number", string = "a string" }
local TYPES = { "boolean", "integer", "number", "string", "layer", "loss", "schedule", "decoding" }
local OPTIONS = { "default", "required", "optional", "list", "range", "choices", "may_change", "doc" }

local function has(list, wanted)
  for _, item in ipairs(list) do
    if item == wanted then return true end
  end
  return false
end

local function is_plain_table(value)
  return type(value) == "table" and not getmetatable(value)
end

local function is_list(value)
  return is_plain_table(value) and #values.sorted_keys(value) == #value
end

local function show(value)
  return type(value) == "string" and ("%q"):format(value) or type(value) == "table" and "a table"
    or type(value) == "function" and "a function" or tostring(value)
end

-- The checks below take `fail(key, format, ...)`, which does not return.
local function check_one_of(fail, key, value, known)
  if has(known, value) then return end
  local hint = type(value) == "string" and host.hint(value, known) or ""
  if hint == "" then hint = ", but must be one of " .. table.concat(known, ", ") end
  fail(key, "the %s is %s%s", key, show(value), hint)
end

local function check_keys(fail, given, known)
  for _, key in ipairs(values.sorted_keys(given)) do
    if not has(known, key) then
      local words = {}
      for _, word in ipairs(known) do words[#words + 1] = type(word) == "string" and word or nil end
      local hint = host.hint(tostring(key), words)
      if hint == "" then hint = "; the keys are " .. table.concat(words, ", ") end
      fail(key, "there is no key %s%s", show(key), hint)
    end
  end
end

-- The rules for a name, a doc and a range are those of plug-ins too.
local function check_text(fail, key, value)
  local fault = host.schema_fault(key, value)
  if fault then fail(key, "%s", fault) end
end

local function check_range(fail, field)
  if field.type ~= "integer" and field.type ~= "number" then fail("range", "only a number can have a range") end
  check_text(fail, "range", field.range)
end

local function check_choices(fail, field)
  if field.type ~= "string" then fail("choices", "only a string can have choices") end
  local fit = is_list(field.choices) and #field.choices > 0
  for _, choice in ipairs(fit and field.choices or {}) do fit = fit and not host.schema_fault("doc", choice) end
  if not fit then fail("choices", "the choices must be a list of one or more strings") end
end

-- Nil, or what an item of the default should have been.
local function misfit(field, node)
  if not PLAIN[field.type] then
    if values.type(node) == "reference" and host.kind_of(node.component) == field.type then return nil end
    if field.type == "schedule" and type(node) == "number" and host.admits("[0, inf)", node) then return nil end
    return ("a reference to a %s, as in NAME {}"):format(field.type)
  end
  local fits = type(node) == field.type or field.type == "integer" and type(node) == "number" and math.tointeger(node)
  if not fits then return PLAIN[field.type] end
  if type(node) == "number" and not host.admits(field.range, node) then
    return "in " .. (field.range or "(-inf, inf)")
  end
  if field.choices and not has(field.choices, node) then return "one of its choices" end
end

local function read_default(fail, field, given)
  local node = values.freeze(given, "a default")
  if node == values.FAULTY then pass.raise() end
  if field.optional and node == values.NONE then return node end
  if field.list and values.type(node) ~= "list" then
    fail("default", "the default is %s, but should be a list", values.describe(node))
  end
  for _, item in ipairs(field.list and node.items or { node }) do
    local wanted = misfit(field, item)
    if wanted then fail("default", "the default %s should be %s", values.describe(item), wanted) end
  end
  return node
end

local function read_field(fail, given)
  check_keys(fail, given, { 1, 2, table.unpack(OPTIONS) })
  local field = { name = given[1], type = given[2] }
  for _, option in ipairs(OPTIONS) do field[option] = given[option] end
  check_text(fail, "name", field.name)
  check_one_of(fail, "type", field.type, TYPES)
  for _, flag in ipairs { "required", "optional", "list", "may_change" } do
    if field[flag] ~= nil and type(field[flag]) ~= "boolean" then fail(flag, "%s must be true or false", flag) end
  end
  if field.range ~= nil then check_range(fail, field) end
  if field.choices ~= nil then check_choices(fail, field) end
  if field.list and field.optional then fail("optional", "a list cannot be optional; give it default = {}") end
  if (field.required or false) == (field.default ~= nil or field.optional or false) then
    fail("required", field.required and "it is required, so it can have no default and cannot be optional"
      or "it needs a default, required = true or optional = true")
  end
  if field.default ~= nil then field.default = read_default(fail, field, field.default) end
  check_text(fail, "doc", field.doc)
  return field
end

-- The first line after `line` on which a parameter's entry starts.
local function line_of_entry(place, name, line)
  if type(name) ~= "string" or not name:find "^[%w_]+$" then return nil end
  local number = 0
  for text in files.text(place.source):gmatch "[^\n]*" do
    number = number + 1
    if number >= line and text:find("{%s*[\"']" .. name .. "[\"']") then return number end
  end
end

local function read_fields(fail, spec, place)
  local list, form = spec.parameters or {}, '{ "width", "integer", default = 8, doc = "..." }'
  if not is_list(list) then fail("parameters", "the parameters must be a list of entries such as %s", form) end
  local fields, seen, line = {}, {}, place.line
  for i, given in ipairs(list) do
    if not is_plain_table(given) then fail("parameters", "parameter %d must be an entry such as %s", i, form) end
    local name = given[1]
    line = line_of_entry(place, name, line + (seen[name or false] == line and 1 or 0)) or line
    local function fail_here(_, format, ...)
      local label = ("define %s: parameter %s: "):format(spec.name, type(name) == "string" and name or i)
      pass.raise(label .. format:format(...), pass.place_at(place.source, line))
    end
    fields[i] = read_field(fail_here, given)
    if seen[name] then fail_here(1, "it is listed twice") end
    seen[name] = line
  end
  return fields
end

local function check_functions(fail, spec)
  local functions = { "check", table.unpack(KINDS[spec.kind]) }
  check_keys(fail, spec, { "name", "kind", "doc", "parameters", table.unpack(functions) })
  for i, key in ipairs(functions) do
    if type(spec[key]) ~= "function" and (i == 2 or spec[key] ~= nil) then
      fail(key, "a %s's %s must be a function, but is %s", spec.kind, key, show(spec[key]))
    end
  end
end

local function check_name_is_free(fail, name)
  local earlier = modules.definition(name)
  if earlier then fail("name", "the name is taken: %s defined it", pass.show_place(earlier.place)) end
  if name == "train" or files.is_reserved(name) then fail("name", "the name is part of the language") end
  if host.component(name) ~= host.component(name, true) then fail("name", "the name is taken: a plug-in defined it") end
end

function definitions.define(spec, ...)
  local module = modules.loading()
  if not module then
    pass.raise 'define works only while a module is being loaded; put it in NAME.lua, and write require "NAME"'
  end
  if not is_plain_table(spec) or select("#", ...) > 0 then pass.raise "define takes one table: define { ... }" end
  local place = pass.place_at(host.where())
  local call, label = layout.call("define", place), "define"
  local function fail(key, format, ...)
    pass.raise(("%s: " .. format):format(label, ...), pass.place_at(place.source, call.lines[key] or place.line))
  end
  check_text(fail, "name", spec.name)
  label = "define " .. spec.name
  check_name_is_free(fail, spec.name)
  if call.repeated then fail(call.repeated, "'%s' is given twice", call.repeated) end
  check_one_of(fail, "kind", spec.kind, values.sorted_keys(KINDS))
  check_functions(fail, spec)
  check_text(fail, "doc", spec.doc)
  local definition = values.altered(spec, { place = place, fields = read_fields(fail, spec, place) })
  definition.component = host.define(module.source, spec.name, definition)
  modules.add_definition(definition)
end

return definitions
