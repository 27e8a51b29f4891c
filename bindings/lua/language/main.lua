-- Evaluates the files and overrides until the macros settle. bindings/lua/import.c reads the result.
local arguments = require "arguments"
local files = require "files"
local macros = require "macros"
local modules = require "modules"
local names = require "names"
local overrides = require "overrides"
local pass = require "pass"
local values = require "values"

-- A long chain of macros needs many passes, but changes each of them only a few times.
local MOST_PASSES, MOST_CHANGES = 1000, 30

-- Like the macros, their overrides are known from the pass before. They are kept under a key that is no macro's name.
local OVERRIDES = {}

local function run_pass(roots, command_line, known)
  pass.begin()
  macros.begin(known, known[OVERRIDES] or arguments.of_plain_macros(command_line))
  overrides.begin(files.begin())
  for _, source in ipairs(roots) do files.run(source) end
  local of_macros, of_parameters = arguments.expand(command_line)
  local now = macros.finish(of_macros)
  now[OVERRIDES] = of_macros
  if #pass.failures == 0 then names.report_unused() end
  if #pass.failures == 0 and next(pass.foreign_keys) then require("params_aliases").check() end
  for _, override in ipairs(of_parameters) do overrides.bind(override, macros.names()) end
  return now
end

local function count_changes(changes, known, now)
  local most = 0
  for _, macro in ipairs(now) do
    if not (known[macro.name] and values.equal(known[macro.name].value, macro.value, true)) then
      changes[macro.name] = (changes[macro.name] or 0) + 1
      most = math.max(most, changes[macro.name])
    end
  end
  return most
end

-- W = W // 2 would come to rest in the end, at 0, but never where its author meant. To tell it from
-- W = math.max(W, OTHER), the pass before is run again with only W changed.
local function find_runaway(run, older, known)
  for _, macro in ipairs(macros.changed_after_reading_themselves()) do
    local again = run(values.altered(older, { [macro.name] = known[macro.name] }))[macro.name]
    if again and not values.equal(again.assigned, known[macro.name].assigned, true) then
      return { name = macro.name, place = macro.last.place }
    end
  end
end

-- Runs passes until one settles. If none does, gives the name and place of a macro that is to blame.
local function settle(run)
  local older, known, changes = {}, {}, {}
  for count = 1, MOST_PASSES do
    local now = run(known)
    local stale = macros.stale_read()
    if not stale then return nil end
    if count_changes(changes, known, now) > MOST_CHANGES or count == MOST_PASSES then return stale end
    local runaway = find_runaway(run, older, known)
    if runaway then return runaway end
    older, known = known, now
  end
end

local function failure_to_settle(read)
  pass.begin()
  pass.report("error", read.place, ("%s does not settle: a macro has one value, the last assigned, so it cannot "
    .. "depend on itself; give the new value another name"):format(read.name))
  return { statements = {}, macros = {}, problems = pass.problems, incomplete = true }
end

-- `roots` are sources, and `words` are { text, folder, must_act, anchor }.
return function(roots, words)
  local command_line, now = arguments.parse(words), nil
  local unsettled = settle(function(known)
    now = run_pass(roots, command_line, known)
    return now
  end)
  if unsettled then return failure_to_settle(unsettled) end
  macros.report(now[OVERRIDES])
  return {
    statements = pass.statements, macros = macros.results(), problems = pass.problems, incomplete = #pass.failures > 0,
    modules = modules.results(files.text), flags = pass.flags,
  }
end
