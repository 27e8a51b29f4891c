-- The functions of `ops`: those of the table in models/named_ops.c, and those that name parameters or apply components.
local host = require "host"
local pass = require "pass"
local symbols = require "symbols"
local values = require "values"

local ops, functions = {}, {}

local MOST_AXES = 6
local used = {} -- What bears each name in the current scope: { place, owner }.

-- Calls `action` with no name taken.
function ops.in_new_scope(action, ...)
  local outer = used
  local _ <close> = setmetatable({}, { __close = function() used = outer end })
  used = {}
  return action(...)
end

local function is_word(name)
  return type(name) == "string" and name:find "^[%w_]+$" and #name <= 64
end

local function read_name(caller, name)
  if math.type(name) == "integer" then name = tostring(name) end
  if not is_word(name) then
    pass.raise(("%s takes a name first, of letters, digits and _, but got %s"):format(caller, symbols.describe(name)))
  end
  return name
end

-- A second use of a name would share parameters in silence, so only a shared `owner` may come again.
local function take_name(caller, name, owner)
  name = read_name(caller, name)
  local earlier = used[name]
  if earlier and not (owner and earlier.owner == owner) then
    pass.raise(("%s: the name '%s' is taken in this scope, by %s; give each use its own name")
      :format(caller, name, pass.show_place(earlier.place)))
  end
  used[name] = { place = pass.place(), owner = owner }
  return name
end

local function read_axes(caller, given)
  local form = '{ "embed", 64 }'
  if type(given) ~= "table" or symbols.is(given) or #values.sorted_keys(values.contents(given)) ~= #given
    or #given > MOST_AXES then
    pass.raise(("%s takes a list of at most %d axes, each such as %s"):format(caller, MOST_AXES, form))
  end
  local axes = {}
  for i, axis in ipairs(given) do
    local is_pair = type(axis) == "table" and not getmetatable(axis) and #values.sorted_keys(axis) == 2
    if not (is_pair and is_word(axis[1]) and type(axis[2]) == "number") then
      pass.raise(("%s: an axis is a name and an extent, such as %s, but got %s")
        :format(caller, form, symbols.describe(axis)))
    end
    axes[i] = { axis[1], math.tointeger(axis[2]) }
    if (axes[i][2] or 0) < 1 then
      pass.raise(("%s: the extent of '%s' is %s, but should be a whole number from 1"):format(caller, axis[1], axis[2]))
    end
  end
  return axes
end

-- The one key of a table, and its value.
local function only_entry(given)
  if type(given) ~= "table" or getmetatable(given) or next(given, (next(given))) then return nil end
  return next(given)
end

function functions.parameter(name, axes, init)
  local trace = symbols.trace()
  name, axes = take_name("parameter", name), read_axes("parameter", axes)
  local law, scale = only_entry(init)
  local range = ({ constant = "[-3e38, 3e38]", normal = "[0, 3e38]", uniform = "[0, 3e38]" })[law or false]
  if not (range and type(scale) == "number" and host.admits(range, scale)) then
    pass.raise "parameter takes an initialiser last: { constant = 1 }, { normal = 0.02 } or { uniform = 0.1 }"
  end
  return symbols.wrap(trace.declare(name, axes, law, scale))
end

function functions.linear(name, x, axis, options)
  local trace, key, bias = symbols.trace(), "bias", true
  if options ~= nil and not (type(options) == "table" and not getmetatable(options) and not next(options)) then
    key, bias = only_entry(options)
  end
  name = take_name("linear", name)
  if key ~= "bias" or type(bias) ~= "boolean" then pass.raise "linear has one option: { bias = false }" end
  local axes = read_axes("linear", { axis or false })
  return symbols.wrap(trace.linear(name, symbols.id(x, "linear: the input"), axes, bias))
end

function functions.reshape(x, axes)
  return symbols.wrap(symbols.trace().reshape(symbols.id(x, "reshape: the input"), read_axes("reshape", axes)))
end

local MODELS_METRICS = { accuracy = true, perplexity = true, k = true } -- A report would be pooled with these.

function functions.report(name, sum, count)
  name = read_name("report", name)
  if MODELS_METRICS[name] then pass.raise(("a metric cannot be named '%s'"):format(name)) end
  symbols.trace().report(name, symbols.id(sum, "report: the sum"), symbols.id(count, "report: the count"))
end

function functions.within(name, action, ...)
  local trace = symbols.trace()
  name = take_name("within", name)
  if type(action) ~= "function" then pass.raise "within takes a name, a function and its arguments" end
  trace.enter(name)
  local _ <close> = setmetatable({}, { __close = trace.leave })
  return ops.in_new_scope(action, ...)
end

function functions.pass()
  local training, causal, decoding = symbols.trace().pass()
  return { training = training, causal = causal, decoding = decoding }
end

function functions.set_causal(causal)
  if type(causal) ~= "boolean" then pass.raise "set_causal takes true or false" end
  if functions.pass().decoding and not causal then pass.raise "decoding is always causal" end
  symbols.trace().pass(causal)
end

-- Completes the node that the host gives for a built component.
function ops.built(node)
  node.entries, node.scopes = {}, {}
  return values.compound(node)
end

local objects = setmetatable({}, { __mode = "k" }) -- By the node of a reference, or by its name if it is shared.
local build

-- The same node, with each shared reference in it built, so that it is one instance wherever it is used.
local function with_shared_built(node, inner)
  if type(node) ~= "table" or node.object then return node end
  if inner and node.shared then return build(node) end
  local items, entries = node.items and {}, node.entries and {}
  for i, item in ipairs(node.items or {}) do items[i] = with_shared_built(item, true) end
  for i, entry in ipairs(node.entries or {}) do
    entries[i] = values.altered(entry, { value = with_shared_built(entry.value, true) })
  end
  return values.altered(node, { items = items, entries = entries })
end

-- Raises what the host has said, at the present line unless it names one.
local function pass_on(why)
  pass.raise(why, why:find "^[^\n]-:%d+: " and {} or nil)
end

function build(node)
  if node.object and (node.shared or #node.scopes > 0) then
    pass.raise "what a slot holds is built already; write shared or scope where the slot is set"
  end
  if node.object then return node end
  local key = node.shared or node
  if not objects[key] then
    local built, why = symbols.trace().resolve(with_shared_built(node))
    objects[key] = built and ops.built(built) or pass_on(why)
  end
  return objects[key]
end

-- The built node and the kind of a reference, or of what a slot holds.
local function component_of(value)
  local node = type(value) == "table" and getmetatable(value) == "read-only" and not symbols.is(value)
    and values.freeze(value, "a component")
  if values.type(node) == "reference" then return build(node), host.kind_of(node.component) end
end

function functions.apply(name, component, ...)
  local trace, node, kind = symbols.trace(), component_of(component)
  name = take_name("apply", name, node and node.is_shared and node.instance)
  local count, x, target = select("#", ...), ...
  if component == nil and count == 1 then return symbols.wrap(symbols.id(x, "apply: the input")) end
  if kind == "layer" and count == 1 then
    return symbols.wrap(trace.layer(name, node.object, symbols.id(x, "apply: the input")))
  elseif kind == "loss" and count == 2 then
    x, target = symbols.id(x, "apply: the output"), symbols.id(target, "apply: the target")
    return symbols.wrap(trace.loss(name, node.object, x, target))
  end
  pass.raise(("apply takes a name, then a layer and its input, or a loss, output and target; it got %s and %d more")
    :format(kind and ("the %s %s"):format(kind, node.name) or symbols.describe(component), count))
end

function functions.value_at(schedule, step, steps)
  local trace, node, kind = symbols.trace(), component_of(schedule)
  step, steps = math.type(step) and math.tointeger(step), math.type(steps) and math.tointeger(steps)
  if (kind ~= "schedule" and type(schedule) ~= "number") or (step or 0) < 1 or (steps or 0) < 1 then
    pass.raise "value_at takes a schedule, a step and the number of steps, both whole numbers from 1"
  end
  if not node then return schedule end
  local value, why = trace.schedule(node.object, step, steps)
  return value or pass_on(why)
end

local MOST_ARGUMENTS = { parameter = 3, linear = 4, reshape = 2, report = 3, pass = 0, set_causal = 1, value_at = 3 }

for name, action in next, functions do
  local most = MOST_ARGUMENTS[name] or math.huge
  functions[name] = host.pinned(function(...)
    if select("#", ...) > most then pass.raise(("%s takes at most %d arguments"):format(name, most)) end
    return action(...)
  end)
end
for _, name in ipairs(symbols.op_names()) do
  functions[name] = host.pinned(function(...) return symbols.call(name, ...) end)
end

function ops.find(name)
  return functions[name] or pass.raise(("there is no op %s%s")
    :format(symbols.describe(name), host.hint(tostring(name), values.sorted_keys(functions))))
end

return ops
