# Installs the libraries, headers and command, with CMake and pkg-config packages. The prefix may be moved afterwards.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/serrate)

set_target_properties(serrate_runtime PROPERTIES EXPORT_NAME runtime)
add_library(serrate_plugin INTERFACE)
set_target_properties(serrate_plugin PROPERTIES EXPORT_NAME plugin)
install(TARGETS serrate serrate_runtime serrate_plugin EXPORT serrate-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/serrate TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(serrate_command PROPERTIES INSTALL_RPATH $ORIGIN/${bin_to_lib} EXPORT_NAME command)
install(TARGETS serrate_command EXPORT serrate-command)

# For vendors, who hold their own devices to the same cases.
set(cases_dir ${CMAKE_INSTALL_DATADIR}/serrate/conformance)
install(DIRECTORY tests/conformance/ DESTINATION ${cases_dir} FILES_MATCHING PATTERN *.jsonl PATTERN check.py
                  PATTERN __pycache__ EXCLUDE)
file(RELATIVE_PATH bin_to_cases ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_DATADIR}/serrate/conformance)
configure_file(cmake/serrate-conformance.in serrate-conformance @ONLY)
install(PROGRAMS ${PROJECT_BINARY_DIR}/serrate-conformance TYPE BIN)

install(EXPORT serrate-targets NAMESPACE serrate:: DESTINATION ${package_dir})
install(EXPORT serrate-command NAMESPACE serrate:: DESTINATION ${package_dir})
# A project for a 32-bit machine has a use for the command.
write_basic_package_version_file(serrate-config-version.cmake COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)
install(FILES cmake/serrate-config.cmake cmake/serrate-add-library.cmake
              ${PROJECT_BINARY_DIR}/serrate-config-version.cmake DESTINATION ${package_dir})

file(RELATIVE_PATH pc_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/serrate.pc.in serrate.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/serrate.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
