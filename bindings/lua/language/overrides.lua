-- NAME=VALUE on the command line. A value is read by the type of what it replaces.
-- An override is { name, value, appends, must_act, place }; `anchor`, if set, goes before its relative strings.
-- One that comes from another tool's flag may have a function in place of `value`: compute(like, old) gives a macro's
-- value, and binding() gives a parameter's name and value.
local host = require "host"
local names = require "names"
local pass = require "pass"
local values = require "values"

local overrides = {}

local expression_globals

function overrides.begin(globals)
  expression_globals = globals
end

function overrides.parse(argument)
  local name, plus, value = argument.text:match "^([^=]-)(%+?)=(.*)$"
  return {
    name = name or argument.text, value = value, appends = plus == "+", must_act = argument.must_act,
    anchor = argument.anchor, place = { file = argument.text, line = 0, folder = argument.folder },
  }
end

-- Runs `action` with all that it does placed at the override. Gives what pass.attempt gives.
function overrides.attempt(override, action, ...)
  local outer = pass.argument
  pass.argument = values.altered(override.place, { shared_counts = {} })
  local ok, result = pass.attempt(action, ...)
  pass.argument = outer
  return ok, result
end

-- Goes through the brackets and commas that stand outside quotes, giving the position and the character.
local function punctuation(text)
  local at, quote = 0, nil
  return function()
    while at < #text do
      at = at + 1
      local char = text:sub(at, at)
      if quote then
        if char == "\\" then at = at + 1 elseif char == quote then quote = nil end
      elseif char:find "[\"']" and not text:sub(at - 1, at - 1):find "%w" then
        quote = char
      elseif char:find "[][{}(),]" then
        return at, char
      end
    end
  end
end

-- The items of "[a, b]" or "{a, b}"; nil for any other text.
local function split_list(text)
  if not (text:find "^%[.*%]$" or text:find "^{.*}$") or text:find "^{%s*[%a_][%w_]*%s*=" then return nil end
  local items, depth, start = {}, 0, 2
  for at, char in punctuation(text) do
    if char:find "[[{(]" then depth = depth + 1 elseif char ~= "," then depth = depth - 1 end
    values.check_depth(depth)
    if depth == 0 or (depth == 1 and char == ",") then
      local item = text:sub(start, at - 1):match "^%s*(.-)%s*$"
      local has_key = text:find "^{" and item:find "^%b[]%s*=[^=]"
      if has_key or (item == "" and depth > 0) then return nil end
      if item ~= "" then table.insert(items, item) end
      if depth == 0 then return at == #text and items or nil end
      start = at + 1
    end
  end
end

-- Writes [1, 2] as {1, 2}, and leaves SIZES[1] and {[1] = 2} alone.
local function with_braces(text)
  local open = {}
  for at, char in punctuation(text) do
    if char == "[" then
      table.insert(open, at)
      values.check_depth(#open)
    elseif char == "]" and #open > 0 then
      local start = table.remove(open)
      if not text:sub(1, start - 1):find "[%w_)%]]%s*$" and not text:find("^%s*=[^=]", at + 1) then
        text = ("%s{%s}%s"):format(text:sub(1, start - 1), text:sub(start + 1, at - 1), text:sub(at + 1))
      end
    end
  end
  return text
end

local function evaluate(text)
  if not text:find "%S" then pass.raise "the value is empty" end
  local chunk, message = load("return " .. with_braces(text), "=argument", "t", expression_globals)
  if not chunk then error(message, 0) end
  local results = table.pack(chunk())
  if results.n ~= 1 then pass.raise "that is not one value; a list is written as [a,b]" end
  return values.freeze(results[1], "an override")
end

local function unquote(text)
  local chunk = text:find "^([\"']).*%1$" and load("return " .. text, "=argument", "t", {})
  local ok, value = pcall(chunk or error)
  return ok and type(value) == "string" and values.freeze(value, "an override") or nil
end

local function read_string(text, override)
  return override.anchor and not text:find "^/" and override.anchor .. "/" .. text or text
end

local KEYWORDS = { ["true"] = true, ["false"] = false, ["nil"] = values.NIL, none = values.NONE }
local PYTHON_KEYWORDS = { True = "true", False = "false", None = "nil" }

local function read_untyped(text, override)
  if KEYWORDS[text] ~= nil then return KEYWORDS[text] end
  if PYTHON_KEYWORDS[text] then -- As a string, even "False" passes an `if`.
    pass.report("warning", override.place, ("%s is read as a string; write %s, or quote it")
      :format(text, PYTHON_KEYWORDS[text]))
  end
  local component = text:match "^([%a_][%w_]*)%s*{.*}$"
  if text:find "^{.*}$" or (component and host.component(component)) then
    local ok, node = pass.attempt(evaluate, text)
    if ok then return node elseif component then error(node) end
  end
  return tonumber(text) or read_string(unquote(text) or text, override)
end

local REFERENCE = { words = "a reference", reference = true, pipeline = true, number = true }
local READINGS = {
  boolean = { words = "true or false", boolean = true },
  number = { words = "a number", number = true, reference = true }, -- A number is a constant schedule.
  list = { words = "a list such as [1,2]", list = true, table = true },
  table = { words = "a table such as {a=1}", list = true, table = true },
  joining = { words = "a list such as [1,2]", list = true, table = true, reference = true, pipeline = true },
  reference = REFERENCE,
  pipeline = REFERENCE,
}

-- A number as whole or not, like the one that it replaces.
function overrides.as_like(number, like)
  return math.type(like) == "integer" and (math.tointeger(number) or number) or number + 0.0
end

local read

local function read_list(texts, like, override)
  local items = {}
  for i, text in ipairs(texts) do
    local like_item = like[math.min(i, #like)]
    if type(like_item) == "string" then text = unquote(text) or text end
    items[i] = read(text, like_item, override)
  end
  return values.compound { type = "list", items = items }
end

-- `like` is the node that the text replaces, or nil.
function read(text, like, override)
  if type(like) == "string" then return read_string(text, override) end
  local reading, texts = READINGS[values.type(like)], split_list(text)
  local joins = reading and reading.list and like.joins -- A list of Gin's may stand for a pipeline.
  if joins then reading = READINGS.joining end
  if texts and (not reading or reading.list) then
    return values.altered(read_list(texts, reading and like.items or {}, override), { joins = joins })
  end
  if not reading then return read_untyped(text, override) end
  local ok, node = pass.attempt(evaluate, text)
  if not ok and not node.text then error(node) end
  if not ok or not (reading[values.type(node)] or node == values.NIL or node == values.NONE) then
    pass.raise(("%s: expected %s, but got %s%s"):format(override.name, reading.words, text ~= "" and text or "nothing",
      ok and "" or ": " .. node.text))
  end
  if type(like) ~= "number" or type(node) ~= "number" then return node end
  return overrides.as_like(node, like)
end

local function append(old, override)
  local kind = values.type(old)
  if kind == "reference" or kind == "pipeline" then return values.join(old, evaluate(override.value)) end
  if kind ~= "list" then
    pass.raise(("+= appends to a list or a pipeline, but %s is %s")
      :format(override.name, old == nil and "not set" or values.describe(old)))
  end
  local more = read_list(split_list(override.value) or { override.value }, { old.items[#old.items] }, override).items
  local items = table.move(old.items, 1, #old.items, 1, {})
  return values.compound { type = "list", joins = old.joins, items = table.move(more, 1, #more, #items + 1, items) }
end

local EXAMPLES = { string = "", integer = 0, number = 0.0 }

-- The new value of a macro that held `old`. `wants` is the type that REQUIRED gave it, if any.
function overrides.macro_value(override, old, wants)
  if override.appends then return append(old, override) end
  if override.compute then return override.compute(EXAMPLES[wants] or old, old) end
  return read(override.value, EXAMPLES[wants] or old, override)
end

-- A parameter's type is known only once the tree is resolved, so the text goes there with each of its readings.
local function typed(text, is_item)
  local node = { type = "typed", text = is_item and unquote(text) or text }
  local ok, result = pass.attempt(evaluate, text)
  if ok then node.expression = result else node.error = tostring(result) end
  node.items = not is_item and split_list(text) or nil
  for i, item in ipairs(node.items or {}) do node.items[i] = typed(item, true) end
  return node
end

local function hint_of_owners(parameter)
  local paths = {}
  for _, component in ipairs(host.component_names()) do
    if host.has_parameter(component, parameter) then table.insert(paths, component .. "." .. parameter) end
  end
  table.sort(paths)
  return #paths > 0 and "; a parameter is written with its component: " .. table.concat(paths, ", ") or ""
end

local function unknown_start(word, dotted, macro_names)
  if host.has_parameter("train", word) then
    local also = table.concat(macro_names, " "):find("%f[%w_]" .. word:upper() .. "%f[^%w_]") and word == dotted
    return ("there is no component or macro '%s'; did you mean 'train.%s'%s?")
      :format(word, dotted, also and (" or '%s'"):format(word:upper()) or "")
  end
  if word == dotted then
    return ("there is no macro '%s'%s%s"):format(word, hint_of_owners(word), host.hint(word, macro_names))
  end
  for _, macro in ipairs(macro_names) do
    if macro == word then return ("%s is a macro, which is set as a whole: %s=VALUE"):format(word, word) end
  end
  return names.no_component(word)
end

local function parse_target(text, macro_names)
  local name = names.start()
  for scope in text:gmatch "([^/]*)/" do
    name = names.follow(name, pass.gin_scopes[scope] and scope .. "/" or scope, true)
    if name.component or name.builtin then
      pass.raise(("a scope cannot bear the name of a component: '%s'"):format(scope))
    end
  end
  local dotted = text:match("[^/]*$"):gsub("%[(%d+)%]", ".%1")
  local rest, scoped = dotted:gsub("^scope%.", "")
  local first = rest:match "^[%a_][%w_]*"
  if first and scoped == 0 and first ~= "builtin" and not host.component(first) then
    pass.raise(unknown_start(first, dotted, macro_names))
  end
  for part in rest:gmatch "[^.]*" do
    if not part:find "^[%w_]+$" then pass.raise(("'%s' is not a macro or a path"):format(text)) end
    name = names.follow(name, part:find "^%d+$" and tonumber(part) or part, scoped > 0)
  end
  if not name.component and #name.scopes > 1 then pass.raise(names.no_component(name.scopes[#name.scopes - 1])) end
  if #name.path == 0 then pass.raise(("'%s' names no parameter; write component.parameter=VALUE"):format(text)) end
  return name
end

overrides.read, overrides.anchored, overrides.typed, overrides.parse_target = read, read_string, typed, parse_target

-- Adds the statement of an override that is not a macro's.
function overrides.bind(override, macro_names)
  local ok, failure = overrides.attempt(override, function()
    if not (override.value or override.binding) then pass.raise "an override is written as NAME=VALUE" end
    local name, value
    if override.binding then
      name, value = override.binding()
    else
      name, value = parse_target(override.name, macro_names), typed(override.value)
    end
    names.bind(name, value, { place = override.place, appends = override.appends, must_act = override.must_act })
  end)
  if not ok then pass.report("error", override.place, failure.text) end
end

return overrides
