-- Symbolic values: what a component's function computes with. They have a type, and no numbers.
local host = require "host"
local modules = require "modules"
local pass = require "pass"
local values = require "values"

local symbols = {}

local ids = setmetatable({}, { __mode = "k" })
local OPS = host.ops()
local Symbol = { __metatable = "read-only" }

function symbols.trace()
  return not modules.loading() and host.trace or pass.raise "ops work only within a component's functions"
end

function symbols.wrap(id, ...)
  if not id then return end
  local symbol = setmetatable({}, Symbol)
  ids[symbol] = id
  return symbol, symbols.wrap(...)
end

function symbols.is(value)
  return ids[value] ~= nil
end

function symbols.type_of(symbol)
  return host.trace.type_of(ids[symbol])
end

function symbols.describe(value)
  if ids[value] then return symbols.type_of(value).text end
  if type(value) == "string" then return ("%q"):format(value) end
  if getmetatable(value) == "read-only" then return (tostring(value):gsub(": 0x%x+$", "")) end
  return (type(value) == "table" or type(value) == "function" or type(value) == "thread") and "a " .. type(value)
    or tostring(value)
end

-- The id of a value, or of a number made one. `what` names it in the message.
function symbols.id(value, what, place)
  if type(value) == "number" then return symbols.trace().call("constant", {}, { "value" }, { value }) end
  return ids[value] or pass.raise(("%s is %s, but should be a value"):format(what, symbols.describe(value)), place)
end

-- An axis's number, from its name, or from its number counted either way.
local function axis_number(symbol, which)
  local described = symbols.type_of(symbol)
  local axes, found = described.axes, nil
  for i, axis in ipairs(axes) do
    if which == axis[1] or which == i or which == i - #axes - 1 then
      if found then pass.raise(("%s has two axes named '%s'; give a number"):format(described.text, which)) end
      found = i
    end
  end
  return found or pass.raise(("%s has no axis %s"):format(described.text, symbols.describe(which)))
end

local function read_options(name, given, first)
  local keys, numbers = values.sorted_keys(given), {}
  for i, key in ipairs(keys) do
    local value, wanted = given[key], OPS[name][key]
    if type(key) ~= "string" then pass.raise(("%s: each option needs a name: { name = value }"):format(name)) end
    local is_axis = key == "axis" or key == "other_axis"
    if is_axis and wanted and type(value) == "string" and ids[first] then value = axis_number(first, value) end
    if wanted and type(value) ~= wanted then
      pass.raise(("%s: %s takes %s, but got %s")
        :format(name, key, wanted == "number" and "a number" or "true or false", symbols.describe(value)))
    end
    numbers[i] = type(value) == "number" and value or value == true and 1 or 0
  end
  return keys, numbers
end

-- Calls an op of the table with operands, and last a table of options.
function symbols.call(name, ...)
  local trace, given, options, operands = symbols.trace(), table.pack(...), {}, {}
  if type(given[given.n]) == "table" and not getmetatable(given[given.n]) then
    options, given.n = given[given.n], given.n - 1
  end
  for i = 1, given.n do
    operands[i] = given[i] == nil and 0 or symbols.id(given[i], ("%s: operand %d"):format(name, i))
  end
  return symbols.wrap(trace.call(name, operands, read_options(name, options, given[1])))
end

function symbols.op_names()
  return values.sorted_keys(OPS)
end

local function affine(x, scale, shift)
  return symbols.call("affine", x, { scale = scale, shift = shift })
end

-- With a number on either side, an operator is one pass that reads nothing else. Both take the value first.
local function operator(name, with_right, with_left)
  return host.pinned(function(a, b)
    if type(b) == "number" then return with_right(a, b) end
    if type(a) == "number" and with_left then return with_left(b, a) end
    return symbols.call(name, symbols.wrap(symbols.id(a, name .. ": operand 1"), symbols.id(b, name .. ": operand 2")))
  end)
end

local function shifted(x, n) return affine(x, 1, n) end
local function scaled(x, n) return affine(x, n, 0) end

Symbol.__add = operator("add", shifted, shifted)
Symbol.__sub = operator("subtract", function(x, n) return shifted(x, -n) end,
  function(x, n) return affine(x, -1, n) end)
Symbol.__mul = operator("multiply", scaled, scaled)
Symbol.__div = operator("divide",
  function(x, n) return n ~= 0 and scaled(x, 1 / n) or pass.raise "division by zero" end)
Symbol.__unm = host.pinned(function(x) return affine(x, -1, 0) end)
Symbol.__pow = host.pinned(function(x, n)
  if type(n) ~= "number" then pass.raise "the exponent of ^ must be a number; use ops.exp and ops.log" end
  return symbols.call("power", x, { exponent = n })
end)

local METHODS = {
  axis = host.pinned(function(x, which)
    if not ids[x] then pass.raise "write x:axis(...), with a colon" end
    return symbols.type_of(x).axes[axis_number(x, which)]
  end),
  size = host.pinned(function(x, which)
    if not ids[x] then pass.raise "write x:size(...), with a colon" end
    return symbols.type_of(x).axes[axis_number(x, which)][2]
  end),
}

-- Adds `shape` to a type from the host.
function symbols.with_shape(described)
  described.shape = {}
  for i, axis in ipairs(described.axes) do described.shape[i] = axis[2] end
  return described
end

function Symbol.__index(x, key)
  if key == "shape" or key == "axes" or key == "dtype" then return symbols.with_shape(symbols.type_of(x))[key] end
  return METHODS[key] or pass.raise(("a value has no %s; it has shape, axes, dtype, size and axis%s")
    :format(symbols.describe(key), OPS[key] and ("; write ops.%s(x)"):format(key) or ""))
end

function Symbol.__newindex()
  pass.raise "a value cannot be changed"
end

Symbol.__tostring = symbols.describe

local function unknown_while_tracing()
  pass.raise "a value has no numbers while it is traced, so only + - * / ^ and ops can take it; tostring gives its type"
end

for name in ("mod idiv concat len lt le band bor bxor shl shr bnot"):gmatch "%a+" do
  Symbol["__" .. name] = unknown_while_tracing
end

return symbols
