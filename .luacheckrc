std = "lua54"
max_line_length = 120

-- Experiment files have a global for each component. The release build lists those, so a misspelt one is caught.
local experiment_globals = { "builtin", "scope" }
local listing = assert(io.popen "for m in llama.model bench.twin; do build/release/gimlet list --module $m; done")
for name in listing:read("*a"):gmatch "\n  ([%l_][%w_]*)" do table.insert(experiment_globals, name) end
listing:close()

files["configs"] = {
  globals = experiment_globals,
  read_globals = {
    "aliases", "checkpoint_macros", "define", "env", "ignored_keys", "include", "none", "ops", "shared",
  },
  not_globals = { "debug", "io", "os", "package" },
  ignore = { "11[13]/[A-Z][A-Z0-9_]*" }, -- Any file may set or read a macro.
}
files["examples/plugin"] = files["configs"]
