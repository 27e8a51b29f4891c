-- One evaluation of all the files: what it has gathered, where it stands, and how it fails.
-- A place is { file, line, source } in a file, or { file, line = 0, folder, argument } for an argument.
local host = require "host"

local pass = {}

local MOST_PROBLEMS = 1000

pass.tracing = false -- The files have been read, and this state runs components' functions.

function pass.begin()
  pass.statements, pass.problems, pass.failures, pass.flags = {}, {}, {}, {}
  pass.argument = nil -- The place of the override that is being evaluated.
  pass.here = nil -- The place of what is being done, where no line of Lua tells it.
  pass.imported, pass.gin_scopes, pass.foreign_keys = {}, {}, {}
  pass.unread_names, pass.lone_references, pass.shared_counts, pass.modules = {}, {}, {}, {}
end

function pass.place_at(source, line)
  return { file = host.source_name(source), line = line, source = source }
end

function pass.place()
  if pass.argument or pass.here then return pass.argument or pass.here end
  local source, line = host.where()
  return source and pass.place_at(source, line) or {}
end

-- Calls `action` with all that it does put at a place; with nil, at the line of Lua that is running.
function pass.at(place, action, ...)
  local outer = pass.here
  local _ <close> = setmetatable({}, { __close = function() pass.here = outer end })
  pass.here = place
  return action(...)
end

function pass.show_place(place)
  return place.line == 0 and ("argument '%s'"):format(place.file) or ("%s:%d"):format(place.file, place.line)
end

function pass.report(level, place, text)
  if level ~= "error" and #pass.problems >= MOST_PROBLEMS then return end
  table.insert(pass.problems, { level = level, place = place, text = text })
end

local Failure = { __tostring = function(failure) return failure.text or "an earlier error" end }

-- Ends the file. A failure with no text follows from a fault that has been reported.
function pass.raise(text, place, unset_macro)
  error(setmetatable({ text = text, place = place or pass.place(), unset = unset_macro }, Failure))
end

-- Reports an error and lets the file go on, so that the others are found too.
function pass.fault(text, place)
  if pass.argument or pass.tracing or #pass.problems >= MOST_PROBLEMS then pass.raise(text, place) end
  pass.report("error", place or pass.place(), text)
end

-- Makes a failure of whatever was thrown. Chunks are named "#SOURCE", as Lua would cut a long file name short.
function pass.failure(thrown)
  if getmetatable(thrown) == Failure then return thrown end
  local text = thrown
  if type(thrown) ~= "string" then text = ("error was called with a %s, not a message"):format(type(thrown)) end
  local source, line, rest = text:match "^#(%d+):(%d+): (.*)$"
  source, line = math.tointeger(tonumber(source) or 0), math.tointeger(tonumber(line) or 0)
  if rest and source and line and host.source_name(source) then
    return setmetatable({ text = rest, place = pass.place_at(source, line) }, Failure)
  end
  text = text:gsub("^language/%a+:%d+: ", ""):gsub("^argument:%d+: ", "")
  return setmetatable({ text = text, place = pass.place() }, Failure)
end

-- Gives true and the result, or false and a failure.
function pass.attempt(action, ...)
  local ok, result = xpcall(action, pass.failure, ...)
  if ok then return true, result end
  return false, pass.failure(result)
end

return pass
