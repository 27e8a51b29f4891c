-- A macro has one value, the last assigned. A pass reads the values that the pass before it ended with, and has
-- settled when every read saw the value that this one ends with.
-- A macro is { name, assigned, wants, assignments, value }: `assigned` is what the files left, and `value` has the
-- overrides applied.
local host = require "host"
local layout = require "layout"
local overrides = require "overrides"
local pass = require "pass"
local values = require "values"

local macros = {}

local known, now -- The macros of the last pass and of this one: by name, and in order.
local overrides_of, reads, overridden
local UNSET, PENDING = { type = "unset" }, {}

function macros.is_name(word)
  return type(word) == "string" and word:find "^%u[%u%d_]*$" ~= nil
end

local function take_overrides(all_overrides)
  overrides_of, overridden = {}, {}
  for _, override in ipairs(all_overrides) do
    overrides_of[override.name] = overrides_of[override.name] or {}
    table.insert(overrides_of[override.name], override)
  end
end

function macros.begin(earlier, all_overrides)
  known, now, reads = earlier, {}, {}
  take_overrides(all_overrides)
end

-- Whether a file of this pass has assigned it.
function macros.is_assigned(name)
  return now[name] ~= nil and now[name].last ~= nil
end

local function find_or_add(name)
  if not now[name] then
    now[name] = { name = name, assigned = UNSET, assignments = {} }
    table.insert(now, now[name])
  end
  return now[name]
end

local function is_set(node)
  return node ~= UNSET and values.type(node) ~= "required"
end

local WANTED = { string = "a string", integer = "a whole number", number = "a number" }

-- The value as the type that REQUIRED gave its macro.
local function as_wanted(macro, node)
  if not macro.wants or not is_set(node) or node == values.FAULTY then return node end
  local fitting = type(node) == (macro.wants == "string" and "string" or "number") and node
  if fitting and macro.wants == "integer" then fitting = math.tointeger(node) end
  if fitting then return fitting end
  pass.raise(("%s: expected %s, but got %s"):format(macro.name, WANTED[macro.wants], values.describe(node)))
end

-- Gives the value, the assignments that the overrides amount to, and the failures of those that were left out.
local function apply_overrides(macro)
  local value, assignments, failures = macro.assigned, {}, {}
  overridden[macro.name] = PENDING
  for _, override in ipairs(overrides_of[macro.name] or {}) do
    local ok, result = overrides.attempt(override, function()
      local old = nil
      if is_set(value) then old = value end
      return as_wanted(macro, overrides.macro_value(override, old, macro.wants))
    end)
    if ok then
      value = result
      table.insert(assignments, { value = value, place = override.place, appends = override.appends })
    else
      table.insert(failures, result)
    end
  end
  overridden[macro.name] = { from = macro.assigned, value = value }
  return value, assignments, failures
end

local function current_value(name)
  local macro = known[name]
  if not (macro and is_set(macro.assigned)) then macro = now[name] or macro or { name = name, assigned = UNSET } end
  if not overrides_of[name] then return macro.assigned end
  local cached = overridden[name]
  if cached == PENDING then pass.raise(("%s does not settle, as its value depends on itself"):format(name)) end
  if cached and rawequal(cached.from, macro.assigned) then return cached.value end
  return (apply_overrides(macro))
end

local function note_read(name)
  local value = current_value(name)
  local read = reads[name]
  if not read or not values.equal(read.value, value, true) then
    read = { name = name, value = value, place = pass.place() }
    table.insert(reads, read)
    reads[name] = read
  end
  read.last_place = pass.place()
  return value
end

function macros.has_value(name)
  return is_set(note_read(name))
end

function macros.read(name)
  if name == "REQUIRED" then return values.expose { type = "required" } end
  if name == "WORLD_SIZE" then return host.world_size() end
  local value = note_read(name)
  if not is_set(value) then pass.raise(("the macro %s is not set"):format(name), nil, name) end
  return values.expose(value)
end

local function applied_message(name)
  return ("%s has been applied already: this is a resolved config, whose values no longer follow it; set the "
    .. "parameters by their paths, or start from the original files"):format(name)
end

function macros.assign(name, value)
  local ending = pass.place()
  local place = layout.start_of_assignment(name, ending, ending.line - 500)
  macros.set(name, values.freeze(value, "the macro " .. name, place), place)
end

function macros.set(name, node, place)
  if name == "REQUIRED" or name == "WORLD_SIZE" then return pass.fault(name .. " cannot be set", place) end
  local macro = find_or_add(name)
  if macro.applied and macro.applied ~= place.source then return pass.fault(applied_message(name), place) end
  local read = reads[name]
  local assignment = { value = node, place = place }
  if read and read.last_place.source == place.source and read.last_place.line >= place.line then
    assignment.read = read -- As in W = W * 2.
  end
  table.insert(macro.assignments, assignment)
  if values.type(node) == "required" then macro.wants = node.wants or macro.wants end
  if is_set(node) or not is_set(macro.assigned) then macro.assigned, macro.last = node, assignment end
  if macro.wants == "integer" and math.type(macro.assigned) == "float" then
    macro.assigned = math.tointeger(macro.assigned) or macro.assigned
  end
end

-- A resolved config lists its macros for the record. To set one of those again would have no effect.
function macros.mark_applied()
  local source = pass.place().source
  for _, macro in ipairs(now) do
    if macro.last.place.source == source then macro.applied = source end
  end
end

function macros.names()
  local list = { "REQUIRED", "WORLD_SIZE" }
  for _, macro in ipairs(now) do
    if macro.last then table.insert(list, macro.name) end
  end
  return list
end

-- Ends the pass, and gives its macros. A file that failed may not have reached all its assignments.
function macros.finish(all_overrides)
  take_overrides(all_overrides)
  for _, macro in ipairs(#pass.failures > 0 and known or {}) do
    if not now[macro.name] and macro.last then
      local kept = find_or_add(macro.name)
      kept.assigned, kept.wants, kept.last, kept.assignments = macro.assigned, macro.wants, macro.last, { macro.last }
    end
  end
  for _, override in ipairs(all_overrides) do find_or_add(override.name) end
  for _, macro in ipairs(now) do macro.value, macro.overrides, macro.failures = apply_overrides(macro) end
  return now
end

-- The first read that saw another value than the final one, if any.
function macros.stale_read()
  for _, read in ipairs(reads) do
    local final = UNSET
    if now[read.name] then final = now[read.name].value end
    if not values.equal(read.value, final, true) then return read end
  end
end

-- The macros whose last assignment read its own result from the pass before, and gave another.
function macros.changed_after_reading_themselves()
  local list = {}
  for _, macro in ipairs(now) do
    local last, before = macro.last, known[macro.name] and known[macro.name].last
    if last and last.read and before and before.read and values.equal(last.read.value, before.value, true)
      and not values.equal(last.value, before.value, true) then
      table.insert(list, macro)
    end
  end
  return list
end

-- In Gin files, where `A = %B` fails alone. Tells whether the macro that was read is itself waiting for another.
local function report_waiting(failure)
  local waiting = {}
  for _, other in ipairs(pass.failures) do waiting[other.sets or other] = other end
  local chain, link = { failure.sets }, failure
  while link and link.unset and #chain <= #pass.failures do
    table.insert(chain, link.unset)
    link = waiting[link.unset]
    if link == failure then
      pass.report("error", failure.place, "macros are defined in a circle: " .. table.concat(chain, " -> "))
      break
    end
  end
  return waiting[failure.unset]
end

local function report_unset(failure)
  local name = failure.unset
  if failure.alone and report_waiting(failure) then return end
  if now[name] and (now[name].last or #now[name].failures > 0) then return end -- Reported with the macro.
  local advice = host.hint(name, macros.names())
  if not failure.alone and layout.mentions(name, "%s*=[^=]", failure.place.source) > 0 then
    advice = "; a file assigns its own macros before it reads them"
  end
  pass.report("error", failure.place, failure.text .. advice)
end

local function report_value(macro, others_failed)
  for _, failure in ipairs(macro.failures) do
    if failure.text then pass.report("error", failure.place, failure.text) end
  end
  if #macro.failures > 0 or not macro.last then return end
  if not is_set(macro.value) and not others_failed then
    pass.report("error", macro.last.place,
      ("the macro %s is required, but nothing sets it; add %s=%s to the command line")
        :format(macro.name, macro.name, (macro.wants or "value"):upper()))
  end
  local ok, failure = pass.attempt(as_wanted, macro, macro.value)
  if not ok then pass.report("error", macro.last.place, failure.text) end
end

local function report_override(override, macro)
  local name = override.name
  if name == "REQUIRED" or name == "WORLD_SIZE" then
    pass.report("error", override.place, name .. " cannot be set")
  elseif macro.applied then
    pass.report("error", override.place, applied_message(name))
  elseif reads[name] or (#pass.failures > 0 and layout.mentions(name) > 0) then
    return
  elseif macro.last or not override.must_act then
    pass.report("warning", override.place, ("nothing reads %s, so this has no effect"):format(name))
  else
    pass.report("error", override.place, ("there is no macro '%s'%s"):format(name, host.hint(name, macros.names())))
  end
end

-- A default that only a branch not taken reads draws no warning; a change to it does.
local function report_unread(macro)
  if reads[macro.name] or macro.applied or overrides_of[macro.name] then return end
  local changed = macro.last.place.source ~= macro.assignments[1].place.source
  if not changed and layout.mentions(macro.name) > #macro.assignments then return end
  local read_names = {}
  for i, read in ipairs(reads) do read_names[i] = read.name end
  pass.report("warning", macro.last.place, ("nothing reads the macro %s%s")
    :format(macro.name, changed and "" or host.hint(macro.name, read_names)))
end

-- Reports what is wrong in a pass that has settled: the failures of its files too, as some concern macros.
function macros.report(all_overrides)
  local others_failed, file_ended = false, false
  for i, failure in ipairs(pass.failures) do
    if failure.unset then
      -- After a failure that ended a file, it may only follow from that.
      if i == 1 or (failure.alone and not file_ended) then report_unset(failure) end
    elseif failure.text then
      pass.report("error", failure.place, failure.text)
    end
    others_failed = others_failed or not (failure.unset and (now[failure.unset] or failure.alone))
    file_ended = file_ended or not failure.alone
  end
  for _, override in ipairs(all_overrides) do
    if override.must_act or override.should_act then report_override(override, now[override.name]) end
  end
  for _, macro in ipairs(now) do
    report_value(macro, others_failed)
    if #pass.failures == 0 then report_unread(macro) end
  end
end

-- As core/config/program.h has them.
function macros.results()
  local list = {}
  for _, macro in ipairs(now) do
    local assignments = table.move(macro.overrides, 1, #macro.overrides, #macro.assignments + 1, macro.assignments)
    if macro.value ~= UNSET then
      local read = reads[macro.name] ~= nil
      table.insert(list, { name = macro.name, value = macro.value, assignments = assignments, read = read })
    end
  end
  return list
end

return macros
