-- The values that macros and parameters hold. Inside they are nodes, which never change: a boolean, a number, a
-- string, or a table with a `type` as in core/config/program.h. Files see them through read-only proxies.
local host = require "host"
local pass = require "pass"

local values = {}

values.NIL, values.NONE, values.FAULTY = { type = "nil" }, { type = "none" }, { type = "faulty" }

local MOST_DEPTH, MOST_SIZE = 100, 500000

local nodes = setmetatable({}, { __mode = "k" }) -- For each proxy: its node, or a function that makes one.
local views = setmetatable({}, { __mode = "k" }) -- For each proxy of a list or table: a plain table of its contents.

function values.type(node)
  return type(node) == "table" and node.type or type(node)
end

local KEY_ORDER = { number = 1, string = 2, boolean = 3 }

function values.key_before(a, b)
  if type(a) ~= type(b) then return KEY_ORDER[type(a)] < KEY_ORDER[type(b)] end
  if type(a) == "boolean" then return b and not a end
  return a < b
end

function values.sorted_keys(plain)
  local keys = {}
  for key in next, plain do
    if not KEY_ORDER[type(key)] then
      pass.raise(("a table with a %s as a key has no fixed order, so it cannot be gone through"):format(type(key)))
    end
    table.insert(keys, key)
  end
  table.sort(keys, values.key_before)
  return keys
end

function values.check_depth(depth)
  if depth > MOST_DEPTH then pass.raise(("a value is nested more than %d deep"):format(MOST_DEPTH)) end
end

-- Completes a node that has `items`, or `entries` of { key, value, place }.
function values.compound(node)
  node.size, node.depth = 1, 1
  for _, part in ipairs(node.items or node.entries) do
    local child = part
    if node.entries then child = part.value end
    local compound = type(child) == "table" and child.size
    node.size = node.size + (compound and child.size or 1)
    node.depth = math.max(node.depth, compound and child.depth + 1 or 1)
  end
  values.check_depth(node.depth)
  if node.size > MOST_SIZE then pass.raise(("a value has more than %d parts"):format(MOST_SIZE)) end
  return node
end

-- A copy of a node with some fields changed.
function values.altered(node, changes)
  for key, value in next, node do
    if changes[key] == nil and key ~= "proxy" then changes[key] = value end
  end
  return changes
end

local function same_lists(a, b, same)
  if #(a or {}) ~= #(b or {}) then return false end
  for i, item in ipairs(a or {}) do
    if not same(item, b[i]) then return false end
  end
  return true
end

-- By content. When `exactly`, 1 differs from 1.0 and NaN equals itself, as a file can tell the one and not the other.
function values.equal(a, b, exactly)
  if type(a) ~= "table" or type(b) ~= "table" then
    if exactly and type(a) == "number" and type(b) == "number" then
      return math.type(a) == math.type(b) and (a == b or (a ~= a and b ~= b))
    end
    return a == b
  end
  local function same_item(x, y) return values.equal(x, y, exactly) end
  local function same_entry(x, y) return x.key == y.key and same_item(x.value, y.value) end
  return a == b
    or a.type == b.type and a.component == b.component and a.shared == b.shared and a.wants == b.wants
      and (a.joins == b.joins or not exactly)
      and same_lists(a.scopes, b.scopes, rawequal) and same_lists(a.items, b.items, same_item)
      and same_lists(a.entries, b.entries, same_entry)
end

local function refuse(what, why, place)
  pass.fault(("%s cannot hold %s"):format(what, why), place)
  return values.FAULTY
end

local freeze

-- `seen` has each table's node, or true while that is being made. A table that is used many times is frozen once.
local function freeze_table(plain, what, place, seen, depth)
  if seen[plain] == true then return refuse(what, "a table that contains itself", place) end
  if seen[plain] then return seen[plain] end
  if getmetatable(plain) then return refuse(what, "a table with a metatable", place) end
  if depth > MOST_DEPTH then pass.raise(("%s is nested more than %d deep"):format(what, MOST_DEPTH), place) end
  seen[plain] = true
  local items, entries, is_list = {}, {}, true
  for i, key in ipairs(values.sorted_keys(plain)) do
    is_list = is_list and key == i
    items[i] = freeze(plain[key], what, place, seen, depth + 1)
    entries[i] = { key = key, value = items[i] }
  end
  seen[plain] = values.compound(is_list and { type = "list", items = items } or { type = "table", entries = entries })
  return seen[plain]
end

function freeze(value, what, place, seen, depth)
  local kind = type(value)
  if kind == "nil" then return values.NIL end
  if kind == "string" and value:find("\0", 1, true) then return refuse(what, "a string with a NUL byte", place) end
  if kind == "boolean" or kind == "number" or kind == "string" then return value end
  if kind ~= "table" then return refuse(what, ("a %s; keep it in a local, or in a module"):format(kind), place) end
  local node = nodes[value]
  if type(node) == "function" then return node() end
  if node and node.lone then node.lone.used = true end
  return node or freeze_table(value, what, place, seen, depth)
end

-- The node of a file's value. `what` names its holder, for messages.
function values.freeze(value, what, place)
  return freeze(value, what, place, {}, 1)
end

-- Lets another module's object stand for the node that `make` gives.
function values.stand_for(object, make)
  nodes[object] = make
  return object
end

-- The plain table behind a proxy; any other value as it is.
function values.contents(value)
  return views[value] or value
end

local DESCRIPTIONS = { ["nil"] = "nil", none = "none", required = "REQUIRED", faulty = "a faulty value" }

function values.describe(node)
  local kind = values.type(node)
  if kind == "string" then return ("%q"):format(node) end
  if kind == "reference" then return node.name .. " {...}" end
  return type(node) ~= "table" and tostring(node) or DESCRIPTIONS[kind] or "a " .. kind
end

-- The stages of `a`, then those of `b`.
function values.join(a, b)
  local stages = {}
  for _, side in ipairs { a, b } do
    local kind = values.type(side)
    if kind == "faulty" then return side end
    if kind ~= "reference" and kind ~= "pipeline" and not (kind == "list" and side.joins) then
      pass.raise("| joins references and pipelines, but got " .. values.describe(side))
    end
    for _, stage in ipairs(side.items or { side }) do table.insert(stages, stage) end
  end
  return values.compound { type = "pipeline", items = stages }
end

values.pipe = host.pinned(function(a, b)
  return values.expose(values.join(values.freeze(a, "a pipeline"), values.freeze(b, "a pipeline")))
end)

-- Makes every operator but | end in `complain`, which gets the operands.
function values.without_operators(meta, complain)
  for name in ("add sub mul div mod pow unm idiv concat len lt le"):gmatch "%a+" do
    meta["__" .. name] = meta["__" .. name] or complain
  end
  meta.__bor, meta.__metatable = values.pipe, "read-only"
  return meta
end

local function proxies_equal(a, b)
  local function comparable(value) return nodes[value] or not getmetatable(value) end
  return comparable(a) and comparable(b) and values.equal(values.freeze(a, "a value"), values.freeze(b, "a value"))
end

local function show(proxy)
  return values.describe(nodes[proxy])
end

local function complain_of_operator(a, b)
  local node = type(nodes[a]) == "table" and nodes[a] or nodes[b]
  pass.raise(node ~= values.FAULTY and ("this operator cannot take %s"):format(values.describe(node)) or nil)
end

local function proxy_meta(meta)
  meta.__eq, meta.__tostring = proxies_equal, show
  return values.without_operators(meta, complain_of_operator)
end

local Table = proxy_meta {
  __index = function(proxy, key) return views[proxy][key] end,
  __len = function(proxy) return #views[proxy] end,
  __newindex = function() pass.raise "the value of a macro is read-only; assign a new value to the macro" end,
}

local function complain_of_field(proxy, key)
  pass.raise(("%s has no field '%s' to read or set; parameters are set in its braces, or by a path from train")
    :format(show(proxy), type(key) == "string" and key or values.describe(values.freeze(key, "a key"))))
end

local Opaque = proxy_meta { __index = complain_of_field, __newindex = complain_of_field }

local Required = proxy_meta {
  __newindex = complain_of_field,
  __index = function(_, wants)
    if wants == "string" or wants == "integer" or wants == "number" then
      return values.expose { type = "required", wants = wants }
    end
    pass.raise "the typed forms of REQUIRED are REQUIRED.string, REQUIRED.integer and REQUIRED.number"
  end,
}

-- Stands in for a misspelt name. It takes whatever is done to it, so that the rest of the file is checked.
local Faulty = proxy_meta {
  __index = function(proxy, key) return type(key) ~= "number" and proxy or pass.raise() end,
  __call = function(proxy) return proxy end,
  __newindex = function() end,
}

local METAS = { list = Table, table = Table, required = Required, faulty = Faulty }

-- What a file sees of a node.
function values.expose(node)
  if type(node) ~= "table" then return node end
  if node == values.NIL then return nil end
  if node.proxy then return node.proxy end
  local proxy = setmetatable({}, METAS[node.type] or Opaque)
  node.proxy, nodes[proxy] = proxy, node
  if METAS[node.type] == Table then
    views[proxy] = {}
    for i, item in ipairs(node.items or {}) do views[proxy][i] = values.expose(item) end
    for _, entry in ipairs(node.entries or {}) do views[proxy][entry.key] = values.expose(entry.value) end
  end
  return proxy
end

return values
