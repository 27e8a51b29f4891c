-- Runs experiment files and modules, and gives them their globals.
local host = require "host"
local layout = require "layout"
local library = require "library"
local macros = require "macros"
local modules = require "modules"
local names = require "names"
local pass = require "pass"
local values = require "values"

local files = {}

local MOST_DEPTH = 32

local running -- The sources being run, outermost first.
local file_words, file_globals, module_globals

-- The text with Unix line ends and without a byte-order mark or "#!" line, or nil and why it is no text.
local function clean_text(text)
  if text:find "^\xFF\xFE" or text:find "^\xFE\xFF" or text:find "^[^\0]\0[^\0]\0" or text:find "^\0[^\0]\0[^\0]" then
    return nil, "this file is in UTF-16; save it as UTF-8"
  end
  if text:find("\0", 1, true) then return nil, "this is a binary file, not an experiment file" end
  return (text:gsub("^\xEF\xBB\xBF", ""):gsub("\r\n?", "\n"):gsub("^#![^\n]*", ""))
end

function files.text(source)
  local text, why = clean_text(host.source_text(source))
  if not text then pass.raise(why, pass.place_at(source, 1)) end
  layout.remember(source, text)
  return text
end

local function check_assignments(source, text)
  local name, line = layout.surplus_values(text)
  if not name then return end
  pass.fault(name .. " is given several values; write a number as 10000 or 0.5, and a list as {a, b}",
    pass.place_at(source, line))
end

local function compile(source, globals)
  local text = files.text(source)
  local chunk, message = load(text, "=#" .. source, "t", globals)
  if chunk then
    check_assignments(source, text)
    return chunk
  end
  local failure = pass.failure(message)
  if failure.place.source ~= source then failure.place = pass.place_at(source, 1) end
  if tonumber(failure.text:match "near '<\\(%d+)>'$" or 0) > 127 then
    failure.text = failure.text .. "; outside strings and comments only ASCII can stand, so look for a curly quote, "
      .. "a no-break space or an accent"
  end
  error(failure)
end

function files.check_nesting(source, verb)
  for i, outer in ipairs(running) do
    if outer == source then
      local circle = {}
      for j = i, #running do table.insert(circle, host.source_name(running[j])) end
      pass.raise(("%s cycle: %s -> %s"):format(verb, table.concat(circle, " -> "), host.source_name(source)))
    end
  end
  if #running >= MOST_DEPTH then pass.raise(("files %s one another more than %d deep"):format(verb, MOST_DEPTH)) end
end

-- Calls `action` with the source among those being run.
function files.within(source, action, ...)
  table.insert(running, source)
  local _ <close> = setmetatable({}, { __close = function() table.remove(running) end })
  return pass.at(nil, action, ...)
end

local function run_source(source, globals, ...)
  if host.source_is_gin(source) then return require("gin").run(source) end
  return compile(source, globals)(...)
end

local function attempt_source(source, globals, ...)
  return files.within(source, pass.attempt, run_source, source, globals, ...)
end

-- An error ends only the file that raised it: the pass may have read a macro too early.
function files.run(source)
  local ok, failure = attempt_source(source, file_globals)
  if not ok then table.insert(pass.failures, failure) end
end

local function search(name, verb)
  local place = pass.place()
  if name == "" or name:find("\0", 1, true) then return nil, "that is no file name" end
  if place.argument then return host.find_for_argument(place.argument, name, verb ~= "read") end
  return host.find(place.source or running[#running], name)
end

-- `verb` is "include", "require", or "read" for a file that is not searched for.
function files.find(name, verb)
  local source, why = search(name, verb)
  if not source then pass.raise(("cannot %s '%s': %s"):format(verb, name, why)) end
  return source
end

local function check_name(verb, name, ...)
  if type(name) ~= "string" or name == "" or name:find("\0", 1, true) or select("#", ...) > 0 then
    pass.raise(('%s takes one name: %s "name"'):format(verb, verb))
  end
end

function files.include(source)
  files.check_nesting(source, "include")
  files.run(source)
end

local function include(name, ...)
  check_name("include", name, ...)
  files.include(files.find(name, "include"))
end

local function checkpoint_macros(path, ...)
  check_name("checkpoint_macros", path, ...)
  local source, why = host.find_macros(pass.place().source or running[#running], path)
  if not source then pass.raise(why) end
  local stored = assert(load(host.source_text(source), "=" .. path, "t", {}))()
  return setmetatable(stored, {
    __index = function(_, name)
      pass.raise(("'%s' has no macro %s, so it is not the kind of model that this file expects"):format(path, name))
    end,
  })
end

local function module_file(name)
  return (name:find "/" and name or name:gsub("%.", "/")) .. ".lua"
end

function files.load_module(source, name)
  files.check_nesting(source, "require")
  pass.modules[source] = true
  return modules.load(source, name, function() return attempt_source(source, module_globals, name) end)
end

local function require_module(name, ...)
  check_name("require", name, ...)
  if name:find "%.lua$" then pass.raise(('write require "%s", without ".lua"'):format(name:sub(1, -5))) end
  return files.load_module(modules.linked(name) or files.find(module_file(name), "require"), name)
end

function files.require_if_found(name)
  if search(module_file(name), "require") then require_module(name) end
end

local function from_aliases(name)
  return host.pinned(function(...) return require("params_aliases")[name](...) end)
end

local function stored_modules(entries)
  modules.replay(modules.read_stored(entries), files.load_module)
end

local function env_in_module(env)
  return function(...)
    local refusal = "env would not be stored with the module's components; read it in a file, and set a parameter"
    if pass.tracing then pass.raise(refusal) end
    modules.note_outside(refusal)
    return env(...)
  end
end

-- What only components need is loaded when it is first used.
local define = host.pinned(function(...) return require("definitions").define(...) end)
local ops = setmetatable({}, {
  __index = function(_, name) return require("ops").find(name) end,
  __newindex = function() pass.raise "ops cannot be changed; keep the function in a local" end,
  __metatable = "read-only",
})

-- Whether a word means something in files already, and not a component.
function files.is_reserved(word)
  for _, global in ipairs(names.GLOBALS) do
    if word == global then return true end
  end
  return file_words[word] ~= nil or library.absent[word] ~= nil
end

local function unknown_global(word, words)
  local candidates = host.component_names()
  for _, list in ipairs { names.GLOBALS, macros.names(), values.sorted_keys(words) } do
    table.move(list, 1, #list, #candidates + 1, candidates)
  end
  return ("there is no component or variable '%s'%s"):format(word, host.hint(word, candidates))
end

local function stray_assignment(word, words)
  if host.component(word) then
    return ("'%s' is a component, and cannot be set; a binding is %s.parameter = value"):format(word, word)
  end
  if words[word] or names.global(word) then return ("'%s' is part of the language, and cannot be set"):format(word) end
  return ("'%s' is not a macro, as those are in upper case; write %s or 'local %s'"):format(word, word:upper(), word)
end

-- `role` is "file", "module" or "expression". `words` are its plain globals.
local function new_globals(role, words)
  local strays = {} -- Kept after the fault is reported, so that reading one adds no second message.
  local function read(_, word)
    if words[word] ~= nil then return words[word] end
    if type(word) ~= "string" then pass.raise "the name of a global is a string" end
    if macros.is_name(word) then
      if role ~= "module" then return macros.read(word) end
      pass.raise(("a module sees no macros; pass %s to its functions as an argument"):format(word))
    end
    if strays[word] ~= nil then return strays[word] end
    if library.absent[word] then pass.raise(library.absent[word]) end
    if word == "include" then pass.raise "only an experiment file can include another" end
    local value = names.global(word)
    if value then return value end
    pass.fault(unknown_global(word, words))
    return values.expose(values.FAULTY)
  end
  local function write(_, word, value)
    if type(word) ~= "string" then pass.raise "the name of a global is a string" end
    if role ~= "file" then pass.raise(("only an experiment file can set a global; write 'local %s'"):format(word)) end
    if macros.is_name(word) then return macros.assign(word, value) end
    local place = pass.place()
    pass.fault(stray_assignment(word, words), layout.start_of_assignment(word, place, place.line - 500))
    if not names.global(word) then strays[word] = value end
  end
  return setmetatable({}, { __index = host.pinned(read), __newindex = host.pinned(write), __metatable = "read-only" })
end

-- Readies a pass, and gives the globals for expressions on the command line.
function files.begin()
  running = {}
  modules.begin()
  local pure = library.new()
  local for_modules = values.altered(pure, {
    require = host.pinned(require_module), env = host.pinned(env_in_module(pure.env)), define = define, ops = ops,
  })
  module_globals = new_globals("module", for_modules)
  file_words = values.altered(for_modules, {
    stored_modules = host.pinned(stored_modules),
    include = host.pinned(include), macros_applied = host.pinned(macros.mark_applied),
    checkpoint_macros = host.pinned(checkpoint_macros),
    aliases = from_aliases "declare", ignored_keys = from_aliases "ignore",
  })
  file_globals = new_globals("file", file_words)
  return new_globals("expression", pure)
end

return files
