# With SERRATE_FUZZ the targets link libFuzzer. In any other build they replay the files in inputs/, as tests.
add_library(fuzz_support STATIC fuzz.c data_file.c)
target_link_libraries(fuzz_support PUBLIC command_parts serrate_internal)

add_library(fuzz_replay OBJECT replay.c)
add_library(fuzz_mutations OBJECT language_mutations.c)
target_link_libraries(fuzz_replay PRIVATE fuzz_support)
target_link_libraries(fuzz_mutations PRIVATE fuzz_support)

foreach(name language signature json numpy cache)
  add_executable(fuzz_${name} fuzz_${name}.c)
  target_link_libraries(fuzz_${name} PRIVATE fuzz_support)
  if(SERRATE_FUZZ)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    target_link_libraries(fuzz_${name} PRIVATE fuzz_replay)
    file(GLOB inputs CONFIGURE_DEPENDS inputs/${name}/*)
    serrate_add_test(fuzz_${name} fuzz_${name} ${inputs})
  endif()
endforeach()

if(SERRATE_FUZZ)
  target_link_libraries(fuzz_language PRIVATE fuzz_mutations)
endif()
