# Writes three files under OUTPUT:
#   runtime/private_names.h  renames all that OBJECTS define
#   runtime/entries.c        defines the public functions by their true names; see runtime/aot/entry.h
#   runtime_files.c          holds those two and FILES, as a generated project has them
cmake_minimum_required(VERSION 3.25)
execute_process(COMMAND ${NM} --extern-only --defined-only --format=posix ${OBJECTS} OUTPUT_VARIABLE symbols
                COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "\n[a-z][a-z0-9_]* [A-Z]" names "\n${symbols}")
list(TRANSFORM names REPLACE "^\n| .$" "")
list(SORT names)
list(REMOVE_DUPLICATES names)
list(TRANSFORM names REPLACE "^.+$" "#define \\0 serrate_private_\\0\n")
set(public_names ${names})
list(FILTER names EXCLUDE REGEX "^#define serrate_")
list(FILTER public_names INCLUDE REGEX "^#define serrate_")
list(JOIN names "" renames)
list(JOIN public_names "" public_renames)
set(header "/* Comes before all else in the runtime's files, and keeps its internal names from a program's own. */
#pragma once
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include \"runtime/core/config.h\"

${renames}
#if RUNTIME_IS_FREESTANDING
#include \"runtime/freestanding/builtins.h\"
#else
/* runtime/entries.c defines these by their true names. */
#define SERRATE_API
${public_renames}#endif
")
file(CONFIGURE OUTPUT ${OUTPUT}/runtime/private_names.h CONTENT "${header}" @ONLY)

set(includes "#include \"runtime/aot/entry.h\"\n")
set(entries "")
set(headers ${FILES})
list(FILTER headers INCLUDE REGEX "\\.h$")
foreach(path ${headers})
  file(READ ${path} contents)
  string(REGEX MATCHALL "\nSERRATE_API [^;]+" declarations "${contents}")
  if(declarations)
    string(REGEX REPLACE "^include/" "" included ${path})
    string(APPEND includes "#include \"${included}\"\n")
  endif()
  foreach(declaration ${declarations})
    string(REGEX REPLACE "[ \n]+" " " declaration "${declaration}")
    if(NOT declaration MATCHES "^ SERRATE_API ([^(]+[ *])(serrate_[a-z0-9_]+)\\((.*)\\)$")
      message(FATAL_ERROR "${path} declares${declaration}, which is not a function")
    endif()
    string(STRIP "${CMAKE_MATCH_1}" type)
    set(name ${CMAKE_MATCH_2})
    set(parameters "${CMAKE_MATCH_3}")
    # Leaves only the parameters' names, those of function pointers first.
    string(REGEX REPLACE "\\(\\*([a-z0-9_]+)\\)\\([^)]*\\)" "\\1" arguments "${parameters}")
    string(REGEX REPLACE "[^,]*[ *]([a-z0-9_]+)" "\\1" arguments "${arguments}")
    string(REGEX REPLACE "^void$" "" arguments "${arguments}")
    set(give return)
    if(type STREQUAL "void")
      set(give "")
    endif()
    string(APPEND entries "\n#undef ${name}\nENTRY(${type}, ${name}, (${parameters}), ${give}, (${arguments}))\n")
  endforeach()
endforeach()
set(entries "/* The runtime's public functions. */\n#include \"runtime/private_names.h\"\n\n${includes}${entries}")
file(CONFIGURE OUTPUT ${OUTPUT}/runtime/entries.c CONTENT "${entries}" @ONLY)

set(rows "")
function(add_row path contents)
  string(LENGTH "${contents}" size)
  string(REGEX REPLACE "[\\\"?]" "\\\\\\0" contents "${contents}")
  string(REPLACE "\n" "\\n\"\n     \"" contents "${contents}")
  set(rows "${rows}    {\"${path}\",\n     \"${contents}\",\n     ${size}},\n" PARENT_SCOPE)
endfunction()

add_row(src/runtime/private_names.h "${header}")
add_row(src/runtime/entries.c "${entries}")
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
