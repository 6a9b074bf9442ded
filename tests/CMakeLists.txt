find_package(PkgConfig REQUIRED)
pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

# Every test keeps compiled code in the build folder, away from the user's own cache.
function(serrate_add_test name)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT SERRATE_CACHE_DIR=${PROJECT_BINARY_DIR}/tests/cache
                                          SKIP_RETURN_CODE 77)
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

target_link_libraries(test_math PRIVATE ulp_measure)

add_subdirectory(conformance)
add_subdirectory(cuda)
add_subdirectory(fuzz)
add_subdirectory(gpu)
add_subdirectory(bench)

set_property(TEST test_targets APPEND PROPERTY ENVIRONMENT SERRATE_LIBDEVICE=${CUDA_LIBDEVICE})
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

# Scripts link these against generated libraries. Here they get the same warnings and lint as the rest.
add_library(library_callers OBJECT bench/ahead_of_time.c conformance/library_driver.c interface/program.c
                                  library/calls.c library/on_devices.c library/own_allocator.c)
target_link_libraries(library_callers PRIVATE layer_runtime PkgConfig::cmocka)
