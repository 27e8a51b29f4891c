-- The part of Lua that files get: what gives the same result on every run, and touches nothing outside.
local host = require "host"
local pass = require "pass"
local values = require "values"

local library = {}

-- Lua's globals that files do not get, and what to say of each.
library.absent = {}
for name in ("_G collectgarbage debug io load os package rawget rawlen rawset warn dofile loadfile"):gmatch "%S+" do
  library.absent[name] = ("experiment files get only Lua's pure libraries, and '%s' is not among them"):format(name)
end
library.absent.os = library.absent.os .. '; env("NAME", default) reads a variable'
library.absent.dofile = library.absent.dofile .. '; include "file" reads another file'

local function plain_table(value, caller)
  if type(value) ~= "table" then pass.raise(("%s takes a table, but got a %s value"):format(caller, type(value))) end
  return values.contents(value)
end

local function ordered_next(value, previous)
  local plain = plain_table(value, "next")
  for _, key in ipairs(values.sorted_keys(plain)) do
    if previous == nil or values.key_before(previous, key) then return key, rawget(plain, key) end
  end
  return nil
end

local function ordered_pairs(value)
  local meta = getmetatable(value)
  if type(meta) == "table" and meta.__pairs then return meta.__pairs(value) end
  local plain = plain_table(value, "pairs")
  local keys, at = values.sorted_keys(plain), 0
  return function()
    repeat
      at = at + 1
    until keys[at] == nil or rawget(plain, keys[at]) ~= nil
    if keys[at] ~= nil then return keys[at], rawget(plain, keys[at]) end
  end
end

-- Lua would show an address, which differs from run to run.
local function steady_tostring(value)
  local text = tostring(value)
  return type(value) ~= "string" and text:match "^(.*): 0x%x+$" or text
end

local function steady_format(format, ...)
  if type(format) == "string" and format:gsub("%%%%", ""):find "%%[-%d]*p" then
    pass.raise "%p shows an address, which differs from run to run"
  end
  local arguments = table.pack(...)
  for i = 1, arguments.n do
    local kind = type(arguments[i])
    if kind == "table" or kind == "function" or kind == "thread" then arguments[i] = steady_tostring(arguments[i]) end
  end
  return string.format(format, table.unpack(arguments, 1, arguments.n))
end

local function steady_setmetatable(plain, meta)
  if type(meta) == "table" and (rawget(meta, "__gc") or rawget(meta, "__mode")) then
    pass.raise "__gc and __mode depend on when memory is collected, so experiment files cannot use them"
  end
  return setmetatable(plain, meta)
end

local function no_random()
  pass.raise "an experiment must be the same each time it is read, so there are no random numbers; use a macro"
end

local function print_note(...)
  local parts = table.pack(...)
  for i = 1, parts.n do parts[i] = steady_tostring(parts[i]) end
  pass.report("note", pass.place(), table.concat(parts, "\t", 1, parts.n))
end

local TRUTHS = { ["true"] = true, ["false"] = false, ["1"] = true, ["0"] = false }

-- A variable is text, but setting it must not change the type that a file sees: even "false" passes an `if`.
local function as_default_is(name, text, default)
  local value, wanted = text
  if type(default) == "number" then value, wanted = tonumber(text), "a number" end
  if type(default) == "boolean" then value, wanted = TRUTHS[text:lower()], "true or false" end
  if value == nil then pass.raise(("the variable %s is %q, but its default makes it %s"):format(name, text, wanted)) end
  return value
end

local function env(name, ...)
  if type(name) ~= "string" then pass.raise 'env takes the name of a variable: env("NAME", default)' end
  local value = host.variable(name)
  if value then return as_default_is(name, value, (...)) end
  if select("#", ...) == 0 then
    pass.raise(('the variable %s is not set; set it, or give a default: env("%s", default)'):format(name, name))
  end
  return (...)
end

local function copy(original, changes)
  return values.altered(original, changes or {})
end

-- Strings take their methods from here, and then from the `string` of the files.
local string_methods = copy(string, { format = steady_format })
local string_meta = getmetatable ""
string_meta.__index, string_meta.__metatable = string_methods, "read-only"

-- New tables, so that nothing that one pass does to them is there in the next.
function library.new()
  local globals = {
    _VERSION = _VERSION, assert = assert, error = error, getmetatable = getmetatable, ipairs = ipairs, pcall = pcall,
    rawequal = rawequal, select = select, tonumber = tonumber, type = type, xpcall = xpcall,
    next = host.pinned(ordered_next), pairs = host.pinned(ordered_pairs), tostring = steady_tostring,
    setmetatable = host.pinned(steady_setmetatable), print = host.pinned(print_note), env = host.pinned(env),
    coroutine = copy(coroutine), table = copy(table), utf8 = copy(utf8),
    string = copy(string, { format = steady_format }),
    math = copy(math, { random = host.pinned(no_random), randomseed = host.pinned(no_random) }),
  }
  setmetatable(string_methods, { __index = globals.string })
  return globals
end

return library
