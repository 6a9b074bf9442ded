# The text that C for a plug-in's device starts with, so that it needs none of our headers: see codegen/c/task.h.
set(prelude_files runtime/core/half.h runtime/plan/portable.h runtime/plan/device_task.h runtime/plan/merge_sort.h
                  codegen/c/task.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${prelude_files})

set(prelude "")
foreach(path ${prelude_files})
  file(READ ${path} contents)
  string(APPEND prelude "${contents}\n")
endforeach()
string(REGEX REPLACE "#include \"[^\n]*\n" "" prelude "${prelude}")
string(REGEX REPLACE "[\\\"?]" "\\\\\\0" prelude "${prelude}")
string(REPLACE "\n" "\\n\"\n    \"" prelude "${prelude}")
file(CONFIGURE OUTPUT generated/prelude.c CONTENT "const char c_device_prelude[] =\n    \"@prelude@\";\n" @ONLY)

target_sources(layer_codegen PRIVATE ${PROJECT_BINARY_DIR}/generated/prelude.c)
