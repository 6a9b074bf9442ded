add_library(command_main OBJECT ${PROJECT_SOURCE_DIR}/frontend/cli/main.c)
target_compile_definitions(command_main PRIVATE main=command_main)
target_compile_options(command_main PRIVATE -Wno-missing-prototypes)
target_link_libraries(command_main PUBLIC command_parts serrate)
set_target_properties(command_main PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

add_executable(command_batch command_batch.c)
target_link_libraries(command_batch PRIVATE command_main)

# The bundle carries it beside the command, and it finds its libraries in the same way.
if(SKBUILD)
  get_target_property(rpath serrate_command INSTALL_RPATH)
  set_target_properties(command_batch PROPERTIES INSTALL_RPATH "${rpath}" LINK_OPTIONS LINKER:--disable-new-dtags)
  install(TARGETS command_batch RUNTIME DESTINATION serrate/bin COMPONENT wheel)
endif()

file(GLOB case_files CONFIGURE_DEPENDS *.jsonl)
set(check ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/check.py --jobs 1)
set(check_in_one_process ${check} --batch $<TARGET_FILE:command_batch>)

if(SERRATE_SANITIZE)
  serrate_add_test(conformance ${check_in_one_process} ${case_files} --every ${sample_step})
else()
  foreach(cases ${case_files})
    cmake_path(GET cases STEM name)
    serrate_add_test(conformance_${name} ${check_in_one_process} ${cases})
    set_property(TEST conformance_${name} PROPERTY COST 10)
  endforeach()
  # A process for each case, as users run the command.
  math(EXPR step "${sample_step} * ${sample_step}")
  serrate_add_test(conformance_by_command ${check} $<TARGET_FILE:serrate_command> ${case_files} --every ${step})
endif()

if(NOT TARGET cuda_stand_in)
  return()
endif()

# A full run takes every Nth case, where N is `full_step`.
function(serrate_check_on_cuda name full_step)
  math(EXPR step "${full_step} * ${sample_step}")
  serrate_add_stand_in_test(${name} ${ARGN} ${check_in_one_process} ${case_files} --every ${step} -- --device cuda)
endfunction()

if(SERRATE_SANITIZE)
  serrate_check_on_cuda(cuda_conformance 23)
  return()
endif()
serrate_check_on_cuda(cuda_conformance 1)
serrate_check_on_cuda(cuda_conformance_sm_70 29 STAND_IN_CAPABILITY=70)
serrate_check_on_cuda(cuda_conformance_sm_120 29 STAND_IN_CAPABILITY=120)
math(EXPR step "19 * ${sample_step}")
serrate_add_stand_in_test(cuda_assembles ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/check_ptx.py
                          $<TARGET_FILE:serrate_command> ${case_files} --ptxas ${CUDA_PTXAS} --every ${step} --jobs 1)
set_property(TEST cuda_conformance PROPERTY COST 20)
