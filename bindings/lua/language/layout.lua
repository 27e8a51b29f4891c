-- What only the text of a file can tell. Lua knows the line on which a call starts and the one on which an
-- assignment ends; it does not know the line of each argument, or that one was given twice.
local layout = {}

local texts, lines_of, calls_of = {}, {}, {}

function layout.remember(source, text)
  texts[source] = text
end

local function end_of_quotes(text, at)
  local quote = text:sub(at, at)
  repeat
    at = text:find("[\\" .. quote .. "]", at + 1) or #text
    local escape = text:sub(at, at) == "\\"
    if escape then at = at + 1 end
  until not escape
  return at
end

-- The last position of the comment or string that starts at `at`, if one does.
local function end_of_prose(text, at)
  if text:find("^[\"']", at) then return end_of_quotes(text, at) end
  local comment = text:find("^%-%-", at)
  local level = text:match("^%[(=*)%[", comment and at + 2 or at)
  if level then return select(2, text:find("]" .. level .. "]", at, true)) or #text end
  return comment and (text:find("\n", at, true) or #text + 1) - 1
end

local function scan_word(scan, text, at)
  local word, after = text:match("^([%w_]+)()", at)
  local braces = scan.open[#scan.open]
  if braces and word == "function" then
    braces.has_code = true -- From here on, "name =" may be a statement.
  elseif braces and not braces.has_code and text:find("^%s*=[^=]", after) then
    if braces.lines[word] then braces.repeated = word end
    braces.lines[word] = scan.line
  elseif text:find("^%s*%(?%s*{", after) then
    scan.call = { lines = {}, alone = not braces and text:find("%S", scan.line_start) == at }
    local key = word .. ":" .. scan.line
    scan.calls[key] = scan.calls[key] == nil and scan.call -- Two on one line cannot be told apart.
    if not scan.calls[key] then scan.call = nil end
  end
  return after - 1
end

local function scan_calls(text)
  local scan = { calls = {}, open = {}, line = 1, line_start = 1 }
  local at = 0
  while true do
    at = text:find("[%a_{}\"'%[%-\n]", at + 1)
    if not at then return scan.calls end
    local first = text:sub(at, at)
    if first == "\n" then
      scan.line, scan.line_start = scan.line + 1, at + 1
    elseif first == "{" then
      table.insert(scan.open, scan.call or { lines = {} })
      scan.call = nil
    elseif first == "}" then
      table.remove(scan.open)
    elseif first:find "[%a_]" then
      at = scan_word(scan, text, at)
    else
      local last = end_of_prose(text, at) or at
      scan.line, at = scan.line + select(2, text:sub(at, last):gsub("\n", "")), last
    end
  end
end

-- Of `name { ... }` at a place: `lines` has the line of each key, `repeated` is a key that comes twice, and `alone`
-- says that it starts its line, outside any braces.
function layout.call(name, place)
  if not texts[place.source] then return { lines = {} } end -- A YAML file has none.
  calls_of[place.source] = calls_of[place.source] or scan_calls(texts[place.source])
  return calls_of[place.source][name .. ":" .. place.line] or { lines = {} }
end

-- The text outside all brackets, with 0 for each string and without comments. Lines keep their numbers.
local function bare_statements(text)
  local function line_ends(part) return (part:gsub("[^\n]+", "")) end
  local parts, from, at = {}, 1, text:find "[\"'%[%-]"
  while at do
    local last = end_of_prose(text, at)
    if last then
      local stand_in = text:find("^%-", at) and " " or "0"
      table.insert(parts, text:sub(from, at - 1) .. stand_in .. line_ends(text:sub(at, last)))
      from = last + 1
    end
    at = text:find("[\"'%[%-]", (last or at) + 1)
  end
  local function emptied(part) return "[" .. line_ends(part) .. "]" end
  return ((table.concat(parts) .. text:sub(from)):gsub("%b{}", emptied):gsub("%b()", emptied))
end

-- The name and the line of an assignment such as `STEPS = 10,000`, of which Lua would drop all but the first value.
-- The text must be valid Lua.
function layout.surplus_values(text)
  if not (text:find "=%s*%-?[%d.][%de.-]*%s*,%s*[%d.-]" or text:find '=%s*"[^"\n]*"%s*,%s*"') then return nil end
  local code = ";\n" .. bare_statements(text)
  for before, start, name in code:gmatch "()%S%s+()([%w_.]+)%s*=%s*%-?[%d.][%de.-]*%s*," do
    local previous = code:sub(math.max(before - 3, 1), before)
    if not (previous:find "[,.]$" or previous:find "%f[%w_]for$") then
      return name, select(2, code:sub(1, start):gsub("\n", ""))
    end
  end
end

local function word_pattern(word)
  return "%f[%w_]" .. word .. "%f[^%w_]"
end

-- Moves the place of an assignment to `name` back to where it starts, but not above line `earliest`.
function layout.start_of_assignment(name, place, earliest)
  if not texts[place.source] or not name:find "^[%w_]+$" then return place end
  local lines = lines_of[place.source]
  if not lines then
    lines = {}
    for line in texts[place.source]:gmatch "[^\n]*" do table.insert(lines, (line:gsub("%-%-.*", ""))) end
    lines_of[place.source] = lines
  end
  local pattern = word_pattern(name) .. "[%w_%s,.%]]*=%f[^=]"
  for line = math.min(place.line, #lines), math.max(earliest, 1), -1 do
    if lines[line]:find(pattern) then return { file = place.file, line = line, source = place.source } end
  end
  return place
end

-- How often a word stands in the files, or in one of them, with the pattern `followed_by` after it.
function layout.mentions(word, followed_by, only_source)
  local count = 0
  for source, text in next, texts do
    if source == (only_source or source) then
      count = count + select(2, text:gsub(word_pattern(word) .. (followed_by or ""), ""))
    end
  end
  return count
end

return layout
