# The runtime as others link it: libserrate_runtime.a, and the sources that `serrate build` writes out.
# In both, a generated header gives its internal names a prefix, so that they cannot meet a program's own.
set(generated ${PROJECT_BINARY_DIR}/generated)
set(private_names ${generated}/runtime/private_names.h)
set(packer ${CMAKE_CURRENT_LIST_DIR}/pack_runtime.cmake)

file(GLOB_RECURSE runtime_files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} runtime/*.[ch] runtime/*.def)
list(APPEND runtime_files include/serrate/exchange.h include/serrate/freestanding.h include/serrate/library.h
                          include/serrate/plugin.h include/serrate/runtime.h LICENSE)

# Only generated projects link these, but their names need a prefix too, and they get the same warnings and lint.
file(GLOB freestanding_sources CONFIGURE_DEPENDS runtime/freestanding/*.c)
add_library(layer_freestanding OBJECT ${freestanding_sources} runtime/selftest/freestanding.c)
target_compile_definitions(layer_freestanding PRIVATE RUNTIME_IS_FREESTANDING=1)
target_link_libraries(layer_freestanding PRIVATE layer_runtime)
set(objects $<TARGET_OBJECTS:layer_runtime> $<TARGET_OBJECTS:layer_freestanding>)

add_custom_command(
  OUTPUT ${generated}/runtime_files.c
  BYPRODUCTS ${private_names} ${generated}/runtime/entries.c
  COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} "-DOBJECTS=${objects}" "-DFILES=${runtime_files}"
          -DOUTPUT=${generated} -P ${packer}
  DEPENDS ${packer} layer_runtime layer_freestanding ${objects} ${runtime_files}
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
  VERBATIM)

add_library(layer_packed_runtime OBJECT ${generated}/runtime_files.c)
target_link_libraries(layer_packed_runtime PRIVATE layer_runtime)

add_library(serrate_runtime STATIC ${runtime_sources} ${generated}/runtime/entries.c)
add_dependencies(serrate_runtime layer_packed_runtime)
target_include_directories(serrate_runtime PRIVATE ${PROJECT_SOURCE_DIR} ${generated})
target_compile_options(serrate_runtime PRIVATE -include ${private_names})
set_target_properties(serrate_runtime PROPERTIES C_VISIBILITY_PRESET hidden EXPORT_COMPILE_COMMANDS OFF)
target_link_libraries(serrate_runtime PUBLIC Threads::Threads m ${CMAKE_DL_LIBS})

# These too are only for generated projects.
file(GLOB selftest_sources CONFIGURE_DEPENDS runtime/selftest/*.c)
list(FILTER selftest_sources EXCLUDE REGEX "/(freestanding|sample).c$")
add_library(selftest_main OBJECT ${selftest_sources})
target_link_libraries(selftest_main PRIVATE layer_runtime)
