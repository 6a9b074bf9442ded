find_package(PkgConfig REQUIRED)
pkg_check_modules(file_formats REQUIRED IMPORTED_TARGET json-c>=0.16 libzip)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(serrate_command ${sources})
target_include_directories(serrate_command PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(serrate_command PRIVATE serrate PkgConfig::file_formats m)
set_target_properties(serrate_command PROPERTIES OUTPUT_NAME serrate RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
