# NVIDIA's header, assembler and math library: from its wheels in the tests' virtual environment, or from a toolkit.
file(GLOB wheels ${PROJECT_SOURCE_DIR}/build/venv/lib/*/site-packages/nvidia/cuda_*)
set(places HINTS ${wheels} ENV CUDA_HOME PATHS /usr/local/cuda)
find_path(CUDA_INCLUDE_DIR cuda.h ${places} PATH_SUFFIXES include)
find_program(CUDA_PTXAS ptxas ${places} PATH_SUFFIXES bin)
find_file(CUDA_LIBDEVICE libdevice.10.bc ${places} PATH_SUFFIXES nvvm/libdevice)
if(NOT CUDA_INCLUDE_DIR OR NOT CUDA_PTXAS OR NOT CUDA_LIBDEVICE)
  add_test(NAME cuda COMMAND ${CMAKE_COMMAND} -E echo "The CUDA tests need cuda.h, ptxas and libdevice: run ./dev test")
  set_tests_properties(cuda PROPERTIES WILL_FAIL ON)
  return()
endif()

file(GLOB ptx_sources CONFIGURE_DEPENDS ptx/*.c)
add_library(ptx_interpreter STATIC ${ptx_sources})
target_include_directories(ptx_interpreter PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_options(ptx_interpreter PRIVATE -frounding-math)
target_link_libraries(ptx_interpreter PUBLIC m)

# Programs find it as libcuda.so.1 with its folder in LD_LIBRARY_PATH.
file(GLOB stand_in_sources CONFIGURE_DEPENDS stand_in/*.c)
add_library(cuda_stand_in SHARED ${stand_in_sources})
target_include_directories(cuda_stand_in SYSTEM PUBLIC ${CUDA_INCLUDE_DIR})
target_link_libraries(cuda_stand_in PRIVATE ptx_interpreter Threads::Threads)
set_target_properties(cuda_stand_in PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                                               LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/stand_in)
set_target_properties(cuda_stand_in ptx_interpreter PROPERTIES C_VISIBILITY_PRESET hidden)

file(GLOB test_sources CONFIGURE_DEPENDS test_*.c)
foreach(source ${test_sources})
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE test_support cuda_stand_in ptx_interpreter)
  serrate_add_test(${name} ${name})
endforeach()

function(serrate_add_stand_in_test name)
  serrate_add_test(${name} ${CMAKE_COMMAND} -E env LD_LIBRARY_PATH=$<TARGET_FILE_DIR:cuda_stand_in>
                   SERRATE_LIBDEVICE=${CUDA_LIBDEVICE} SERRATE_TEST_NEEDS_DEVICES=1 ${ARGN})
endfunction()

serrate_add_stand_in_test(cuda_device_tensors $<TARGET_FILE:test_device_tensors> cuda)
