# These see only the public headers. The examples are here for the warnings and the linters; a test builds them again
# against the installed package.
set_directory_properties(PROPERTIES INCLUDE_DIRECTORIES ${PROJECT_SOURCE_DIR}/bindings/c/include)
foreach(source tap.c twins.c ${PROJECT_SOURCE_DIR}/examples/plugin/spirals.c)
  get_filename_component(name ${source} NAME_WE)
  add_library(${name} MODULE ${source})
  target_link_libraries(${name} PRIVATE m)
  set_target_properties(${name} PROPERTIES PREFIX "")
endforeach()
foreach(source embedder.c ${PROJECT_SOURCE_DIR}/examples/embed/embed.c)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE libgimlet)
endforeach()
