# The GPU schedule, on the stand-in for CUDA's driver and on OpenCL. SERRATE_TEST_DEVICE moves a test to a device.
function(serrate_add_device_test program device)
  set(name ${program}_on_${device})
  serrate_add_test(${name} ${program} ${ARGN})
  set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT SERRATE_TEST_DEVICE=${device} SERRATE_TEST_EVERY=${sample_step})
  if(device STREQUAL cuda)
    set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT LD_LIBRARY_PATH=$<TARGET_FILE_DIR:cuda_stand_in>
                                                          SERRATE_LIBDEVICE=${CUDA_LIBDEVICE})
  endif()
endfunction()

add_executable(test_gpu_rows test_gpu_rows.c)
target_link_libraries(test_gpu_rows PRIVATE test_support)

if(TARGET cuda_stand_in)
  serrate_add_device_test(test_gpu_rows cuda)
  serrate_add_device_test(test_scalar_ops cuda)
  serrate_add_device_test(test_running_sums cuda)
endif()
# What the sanitizers can see of a launch, the tests above have shown them.
if(TARGET cuda_stand_in AND NOT SERRATE_SANITIZE)
  serrate_add_device_test(test_schedules cuda)
  serrate_add_device_test(test_random_programs cuda 0 40)
  serrate_add_device_test(test_errors_and_writes cuda)
endif()
if(NOT SERRATE_SANITIZE)
  serrate_add_device_test(test_gpu_rows opencl)
  serrate_add_device_test(test_random_programs opencl 0 12)
endif()
