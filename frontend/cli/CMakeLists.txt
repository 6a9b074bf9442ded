find_package(PkgConfig REQUIRED)
pkg_check_modules(file_formats REQUIRED IMPORTED_TARGET json-c>=0.16 libzip)

file(GLOB sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/main\\.c$")
# The fuzz targets link these too.
add_library(command_parts STATIC ${sources})
target_include_directories(command_parts PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(command_parts PUBLIC PkgConfig::file_formats m)

add_executable(serrate_command main.c)
target_link_libraries(serrate_command PRIVATE command_parts serrate)
set_target_properties(serrate_command PROPERTIES OUTPUT_NAME serrate RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
