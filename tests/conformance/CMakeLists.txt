find_package(Python3 3.11 REQUIRED COMPONENTS Interpreter)

# A process starts slowly under the sanitizers, so they get a sample.
set(step 1)
if(SERRATE_SANITIZE)
  set(step 5)
endif()

file(GLOB case_files CONFIGURE_DEPENDS *.jsonl)
foreach(cases ${case_files})
  cmake_path(GET cases STEM name)
  serrate_add_test(conformance_${name} Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/check.py
                   $<TARGET_FILE:serrate_command> ${cases} --every ${step} --jobs 1)
endforeach()
