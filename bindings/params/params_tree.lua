-- Reads the text of --params_override, in each of its forms, into a tree. Each node has a `kind`, and a `place` if it
-- comes from a file. A "scalar" has `text` and `quoted`; a "list" holds nodes; a "map" holds { key, node, place }.
local files = require "files"
local host = require "host"
local pass = require "pass"

local trees = {}

local MOST_PARTS = 100000

local function put(map, entry)
  map.index = map.index or {}
  local earlier = map.index[entry.key]
  if earlier then pass.raise(("the key '%s' is given twice"):format(entry.key), entry.place) end
  map.index[entry.key] = entry
  table.insert(map, entry)
  return entry.node
end

-- YAML's `<<: *base` adds the keys that a map lacks.
local function merge_into(map, base, place)
  for _, other in ipairs(base.kind == "list" and base or { base }) do
    if other.kind ~= "map" then pass.raise("'<<' takes a mapping, or a list of them", place) end
    for _, entry in ipairs(other) do
      if not (map.index and map.index[entry.key]) then put(map, entry) end
    end
  end
end

local TAGS = { str = true, int = true, float = true, bool = true, null = true, seq = true, map = true }
TAGS["python/tuple"] = true

local function apply_tag(node, tag)
  local name = tag:gsub("^tag:yaml.org,2002:", "")
  if not TAGS[name] then pass.raise(("the tag '%s' is not read"):format(tag), node.place) end
  node.quoted = name == "str"
end

local build

local function fill_map(map, events)
  local bases = {}
  for key in function() return build(events) end do
    if key.kind ~= "scalar" then pass.raise("a key is a name, but this is a " .. key.kind, key.place) end
    local entry = { key = key.text, node = build(events), place = key.place }
    if key.text == "<<" and not key.quoted then table.insert(bases, entry) else put(map, entry) end
  end
  for _, base in ipairs(bases) do merge_into(map, base.node, base.place) end
end

-- The next node; nil at the end of a list, a map or the text.
function build(events)
  events.at = events.at + 1
  local node = events[events.at]
  if not node or node.kind == "end" then return nil end
  node.place = events.source and pass.place_at(events.source, node.line)
  if node.kind == "alias" then
    return events.anchors[node.text]
      or pass.raise(("nothing is named &%s; a string that starts with * needs quotes"):format(node.text), node.place)
  end
  if node.tag then apply_tag(node, node.tag) end
  if node.kind == "map" then fill_map(node, events) end
  for item in function() return node.kind == "list" and build(events) or nil end do table.insert(node, item) end
  node.size = 1
  for _, part in ipairs(node) do node.size = node.size + (part.node or part).size end
  if node.size > MOST_PARTS then -- Aliases can multiply them.
    pass.raise(("a value has more than %d parts"):format(MOST_PARTS), node.place)
  end
  if node.anchor then events.anchors[node.anchor] = node end
  return node
end

local NULL = { kind = "scalar", text = "" }

-- libyaml does not name what cannot be seen.
local function advice(text)
  if text:find "\u{A0}" then return "; the text holds a no-break space, which is not a space to YAML" end
  return text:find "\n *\t" and "; YAML is indented with spaces, not tabs" or ""
end

local function read_yaml(text, source)
  local events, why, line = host.yaml(text)
  if not events then pass.raise(why .. advice(text), source and pass.place_at(source, line)) end
  events.at, events.anchors, events.source = 0, {}, source
  return build(events) or NULL
end

-- Writes Python's tuples as lists. Brackets with no comma of their own, or within a word, are left to the value.
local function without_tuples(text)
  local pieces, open, last, at = {}, {}, ",", 1
  while at <= #text do
    local starts_value = last:find "[:,[{(]"
    local piece = starts_value and (text:match("^'[^']*'", at) or text:match('^"[^"]*"', at)) or text:sub(at, at)
    at, pieces[#pieces + 1] = at + #piece, piece
    if piece == "(" then
      open[#open + 1] = { place = #pieces, starts_value = starts_value }
    elseif piece == "," and #open > 0 then
      open[#open].has_comma = true
    elseif piece == ")" and #open > 0 then
      local start = table.remove(open)
      local is_tuple = start.starts_value and (start.has_comma or last == "(")
      if is_tuple then pieces[start.place], pieces[#pieces] = "[", "]" end
    end
    last = piece:match "%S$" or last
  end
  return table.concat(pieces)
end

local KEY = "^%s*([%a_][%w_./]*)%s*=%s*()"

-- The text of a value in `a=1,b=2`, and where the next key starts.
local function pair_value(text, at)
  for _, pattern in ipairs { "'[^']*'", '"[^"]*"', "%b[]", "%b()" } do
    local value, after = text:match("^(" .. pattern .. ")%s*()", at)
    if value and (after > #text or text:find("^,", after)) then return value, after + 1 end
  end
  local value, after = text:match("^([^,]*)()", at)
  return value:match "^.*%S" or "", after + 1
end

local function put_dotted(root, dotted, node)
  if dotted:find "%.%." or dotted:find "%.$" then pass.raise(("'%s' is not a key"):format(dotted)) end
  local map = root
  for part in dotted:gmatch "([^.]+)%." do
    local entry = map.index and map.index[part]
    map = entry and entry.node.kind == "map" and entry.node or put(map, { key = part, node = { kind = "map" } })
  end
  put(map, { key = dotted:match "[^.]*$", node = node })
end

local function read_pairs(text)
  local root, at = { kind = "map" }, 1
  while text:find("%S", at) do
    local key, start = text:match(KEY, at)
    if not key then
      pass.raise(("expected KEY=VALUE, but found '%s'; a value with a comma needs quotes"):format(text:sub(at)))
    end
    local value
    value, at = pair_value(text, start)
    put_dotted(root, key, trees.value(value))
  end
  return root
end

local function read_file(name)
  local source = files.find(name, "read")
  local root = read_yaml(host.source_text(source), source)
  if root.kind == "scalar" and root.text == "" then return { kind = "map" } end
  if root.kind ~= "map" then pass.raise("expected a mapping of keys to values", root.place) end
  return root
end

-- One value from the command line.
function trees.value(text)
  if text:find "^%b()$" then text = without_tuples(text) end
  return text:find "^[['\"]" and read_yaml(text) or { kind = "scalar", text = text }
end

-- `eval/batch.size=1` is a pair, and `runs/rate=1/more.yaml` is a file.
local function starts_with_pair(text)
  local key = text:match(KEY)
  return key and not key:find "/[^/.]*$"
end

-- The forms are tried in this order: pairs, YAML that is a mapping, a file's name.
function trees.read(text)
  if not text:find "%S" or starts_with_pair(text) then return read_pairs(text) end
  local ok, root = pass.attempt(read_yaml, text:find "^%s*{" and without_tuples(text) or text)
  if ok and root.kind == "map" then return root end
  if not ok and (text:find "^%s*{" or text:find ":%s") then error(root) end
  return read_file(text)
end

return trees
