# Writes OUTPUT/runtime/private_names.h, which renames all that OBJECTS define but do not export, and
# OUTPUT/runtime_files.c, which holds that header and FILES as a generated project has them.
execute_process(COMMAND ${NM} --extern-only --defined-only --format=posix ${OBJECTS} OUTPUT_VARIABLE symbols
                COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "\n[a-z][a-z0-9_]* [A-Z]" names "\n${symbols}")
list(TRANSFORM names REPLACE "^\n| .$" "")
list(FILTER names EXCLUDE REGEX "^serrate_")
list(SORT names)
list(TRANSFORM names REPLACE "^.+$" "#define \\0 serrate_private_\\0\n")
list(JOIN names "" renames)
set(header "/* Comes before all else in the runtime's files, and keeps its internal names from a program's own. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

${renames}")
file(CONFIGURE OUTPUT ${OUTPUT}/runtime/private_names.h CONTENT "${header}" @ONLY)

set(rows "")
function(add_row path contents)
  string(LENGTH "${contents}" size)
  string(REGEX REPLACE "[\\\"?]" "\\\\\\0" contents "${contents}")
  string(REPLACE "\n" "\\n\"\n     \"" contents "${contents}")
  set(rows "${rows}    {\"${path}\",\n     \"${contents}\",\n     ${size}},\n" PARENT_SCOPE)
endfunction()

add_row(src/runtime/private_names.h "${header}")
foreach(path ${FILES})
  file(READ ${path} contents)
  if(path MATCHES "\\.c$")
    string(PREPEND contents "#include \"runtime/private_names.h\"\n\n")
  endif()
  string(REGEX REPLACE "^(runtime/|LICENSE)" "src/\\0" path ${path})
  add_row(${path} "${contents}")
endforeach()
file(WRITE ${OUTPUT}/runtime_files.c
     "#include \"frontend/aot/build.h\"\n\nconst build_file build_runtime_files[] = {\n${rows}    {0},\n};\n")
