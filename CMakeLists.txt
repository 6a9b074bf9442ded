cmake_minimum_required(VERSION 3.25)
project(serrate VERSION 0.2.0 DESCRIPTION "A kernel compiler for dense and ragged tensors" LANGUAGES C CXX)

option(SERRATE_BUILD_TESTS "Build the tests and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(SERRATE_WERROR "Treat warnings as errors" OFF)
option(SERRATE_FUZZ "Build the targets in tests/fuzz with libFuzzer, which takes Clang" OFF)
set(SERRATE_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()
# Assertions guard the compiler, not the generated code, so releases keep them.
set(CMAKE_C_FLAGS_RELEASE "-O2")
set(CMAKE_C_STANDARD 11)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE SERRATE_VERSION="${PROJECT_VERSION}")
# No contraction: the reference interpreter must round exactly where the graph does.
add_compile_options(-Wall -Wextra $<$<C_COMPILER_ID:GNU>:-Wshadow=local> -Wconversion -Wstrict-prototypes -Wmissing-prototypes
                    -Wno-missing-field-initializers -ffp-contract=off -fno-semantic-interposition
                    $<$<BOOL:${SERRATE_WERROR}>:-Werror>)
if(SERRATE_SANITIZE)
  add_compile_options(-g -fsanitize=${SERRATE_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  # This check reads a tag in front of each function that is called through a pointer, and generated code has none.
  add_compile_options($<$<C_COMPILER_ID:Clang>:-fno-sanitize=function>)
  add_link_options(-fsanitize=${SERRATE_SANITIZE})
endif()
if(SERRATE_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link -DFUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION)
endif()

find_package(Threads REQUIRED)
include(cmake/needs.cmake)
include(cmake/llvm.cmake)
serrate_check_libraries()

function(serrate_add_layer name)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  add_library(${name} OBJECT ${sources})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
endfunction()

file(GLOB runtime_sources CONFIGURE_DEPENDS runtime/*/*.c)
list(FILTER runtime_sources EXCLUDE REGEX "/runtime/(freestanding|selftest)/[^/]*$")
file(GLOB_RECURSE frontend_sources CONFIGURE_DEPENDS frontend/*.c)
list(FILTER frontend_sources EXCLUDE REGEX "/frontend/(cli|python)/[^/]*$")

serrate_add_layer(layer_runtime ${runtime_sources})
serrate_add_layer(layer_ir ir/*/*.c)
serrate_add_layer(layer_codegen codegen/*/*.c)
serrate_add_layer(layer_frontend ${frontend_sources} runtime/selftest/sample.c)
target_link_libraries(layer_codegen PUBLIC llvm_static)
include(cmake/prelude.cmake)
include(cmake/runtime.cmake)
set(SERRATE_LAYERS layer_runtime layer_ir layer_codegen layer_frontend layer_packed_runtime)

add_library(serrate SHARED)
target_link_libraries(serrate PRIVATE ${SERRATE_LAYERS} Threads::Threads m)
target_link_options(serrate PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
# Its calls to its own functions stay inside it, even in a program that has a static runtime too.
target_link_options(serrate PRIVATE LINKER:-Bsymbolic-functions)
set_target_properties(serrate PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0 LINKER_LANGUAGE CXX)

foreach(library serrate serrate_runtime)
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
endforeach()
add_library(serrate::serrate ALIAS serrate)
add_library(serrate::runtime ALIAS serrate_runtime)

add_subdirectory(frontend/cli)
add_subdirectory(frontend/python)
if(NOT SKBUILD)
  include(cmake/install.cmake)
endif()

if(SERRATE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tools)
  add_subdirectory(tests)
endif()
