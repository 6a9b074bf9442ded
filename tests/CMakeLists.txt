find_package(PkgConfig REQUIRED)
pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)
find_package(Python3 3.11 REQUIRED COMPONENTS Interpreter)

option(SERRATE_FULL_TESTS "Run every case under the sanitizers, on devices and for foreign targets too" OFF)
set(SERRATE_PYTEST "" CACHE FILEPATH "With this pytest, CTest also runs the tests that are written in Python")

# CONTRIBUTING.md has the rule. The step is a prime, so that it does not keep in step with a table's columns.
set(sample_step 7)
if(SERRATE_FULL_TESTS)
  set(sample_step 1)
endif()
set(usual_step 1)
if(SERRATE_SANITIZE)
  set(usual_step ${sample_step})
endif()

# Every test keeps compiled code in the build folder, away from the user's own cache.
function(serrate_add_test name)
  add_test(NAME ${name} COMMAND ${ARGN})
  set(environment SERRATE_CACHE_DIR=${PROJECT_BINARY_DIR}/tests/cache SERRATE_TEST_EVERY=${usual_step})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${environment}" SKIP_RETURN_CODE 77)
endfunction()

# The library with its internal names visible, so that LLVM is linked once for all the tests.
add_library(serrate_internal SHARED)
target_link_libraries(serrate_internal PRIVATE ${SERRATE_LAYERS} PUBLIC Threads::Threads m)
target_include_directories(serrate_internal PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
set_target_properties(serrate_internal PROPERTIES LINKER_LANGUAGE CXX)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support_sources})
target_link_libraries(test_support PUBLIC serrate_internal PkgConfig::cmocka)
target_include_directories(test_support SYSTEM PUBLIC ${LLVM_INCLUDE_DIR})
target_compile_definitions(test_support PUBLIC TESTS_DIR="${CMAKE_CURRENT_SOURCE_DIR}")

file(GLOB test_sources CONFIGURE_DEPENDS unit/test_*.c)
foreach(source ${test_sources})
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE test_support)
  serrate_add_test(${name} ${name})
endforeach()
if(SERRATE_FULL_TESTS)
  set(tile_edges all)
  serrate_add_test(test_tiles_at_all_edges test_tiles ${tile_edges})
endif()

target_link_libraries(test_math PRIVATE ulp_measure)

add_subdirectory(cuda)
add_subdirectory(conformance)
add_subdirectory(fuzz)
add_subdirectory(gpu)
add_subdirectory(bench)

set_property(TEST test_targets APPEND PROPERTY ENVIRONMENT SERRATE_LIBDEVICE=${CUDA_LIBDEVICE}
                                                           SERRATE_TEST_EVERY=${sample_step})
# These are quick even under the sanitizers, and their rows are the error paths.
set_property(TEST test_language_errors test_signature APPEND PROPERTY ENVIRONMENT SERRATE_TEST_EVERY=1)
# The costliest start first, so that no core waits at the end.
set_property(TEST test_errors_and_writes test_random_programs test_schedules test_targets PROPERTY COST 30)
# Its time goes to LLVM, which the sanitizers do not see into.
if(SERRATE_SANITIZE)
  set_property(TEST test_targets PROPERTY DISABLED ON)
endif()

# A program without the sanitizers cannot load a library that has them.
if(NOT SERRATE_SANITIZE)
  serrate_add_test(install ${CMAKE_COMMAND} -E env CC=${CMAKE_C_COMPILER} CXX=${CMAKE_CXX_COMPILER}
                   CMAKE_GENERATOR=${CMAKE_GENERATOR}
                   ${CMAKE_CURRENT_SOURCE_DIR}/install/check.sh ${PROJECT_BINARY_DIR} ${CMAKE_INSTALL_LIBDIR})
endif()

# Each folder of pytest files is one test. Only the command's can use a sanitized build.
file(GLOB pytest_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */test_*.py)
list(TRANSFORM pytest_files REPLACE /.* "" OUTPUT_VARIABLE pytest_folders)
list(REMOVE_DUPLICATES pytest_folders)
if(NOT SERRATE_PYTEST)
  set(pytest_folders)
elseif(SERRATE_SANITIZE)
  set(pytest_folders command)
endif()
foreach(folder ${pytest_folders})
  serrate_add_test(pytest_${folder} ${SERRATE_PYTEST} --quiet --capture=sys -rfEs --durations=10 -p sampling
                   --every ${usual_step} tests/${folder})
  set_tests_properties(pytest_${folder} PROPERTIES WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} COST 100 TIMEOUT 3600)
  set_property(TEST pytest_${folder} APPEND PROPERTY ENVIRONMENT PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR}/support
               SERRATE_COMMAND=$<TARGET_FILE:serrate_command> SERRATE_TEST_EVERY=${sample_step})
endforeach()
if(TEST pytest_python)
  set_property(TEST pytest_python PROPERTY COST 300)
endif()

# Scripts link these against generated libraries. Here they get the same warnings and lint as the rest.
add_library(library_callers OBJECT bench/ahead_of_time.c bench/instructions.c
                                  conformance/library_driver.c interface/program.c
                                  library/calls.c library/on_devices.c library/own_allocator.c
                                  library/workspace.c)
target_link_libraries(library_callers PRIVATE layer_runtime PkgConfig::cmocka)
