# Defines llvm_static. LLVM and its C++ library are linked in and hidden, because a second LLVM or libstdc++ in a
# process's global scope breaks other libraries that bring their own (PoCL, Numba).
find_program(LLVM_CONFIG NAMES llvm-config-22 llvm-config)

if(NOT LLVM_CONFIG OR NOT EXISTS "${LLVM_CONFIG}")
  serrate_fail_without("LLVM 22, but there is no llvm-config")
endif()

function(llvm_config variable)
  execute_process(COMMAND ${LLVM_CONFIG} ${ARGN} OUTPUT_VARIABLE output OUTPUT_STRIP_TRAILING_WHITESPACE
                  COMMAND_ERROR_IS_FATAL ANY)
  separate_arguments(output UNIX_COMMAND "${output}")
  set(${variable} ${output} PARENT_SCOPE)
endfunction()

llvm_config(LLVM_VERSION --version)
if(NOT LLVM_VERSION MATCHES "^22\\.")
  serrate_fail_without("LLVM 22, but ${LLVM_CONFIG} is ${LLVM_VERSION}")
endif()
# codegen/llvm/spirv_turn.c relies on how one of LLVM's private statics is laid out, which any release may change.
set(checked_llvm_versions 22.1.2 22.1.8)
set(SERRATE_TRY_LLVM "" CACHE STRING "A version of LLVM to build with although Serrate has not been checked against it")
if(NOT LLVM_VERSION IN_LIST checked_llvm_versions AND NOT LLVM_VERSION STREQUAL SERRATE_TRY_LLVM)
  message(FATAL_ERROR "Serrate has been checked against LLVM ${checked_llvm_versions}, but ${LLVM_CONFIG} is "
                      "${LLVM_VERSION}. codegen/llvm/spirv_turn.c says what to check. To build all the same, add "
                      "-DSERRATE_TRY_LLVM=${LLVM_VERSION}.")
endif()
llvm_config(LLVM_INCLUDE_DIR --includedir)
llvm_config(LLVM_BIN_DIR --bindir)
llvm_config(LLVM_LIBRARY_DIR --libdir)
if(NOT EXISTS ${LLVM_LIBRARY_DIR}/libLLVMCore.a OR NOT EXISTS ${LLVM_INCLUDE_DIR}/llvm-c/Core.h)
  serrate_fail_without("LLVM's headers and static libraries, which ${LLVM_CONFIG} does not have")
endif()
llvm_config(LLVM_LIBRARIES --link-static --libfiles x86 aarch64 riscv nvptx spirv linker bitreader orcjit passes)

add_library(llvm_static INTERFACE)
target_include_directories(llvm_static SYSTEM INTERFACE ${LLVM_INCLUDE_DIR})
target_link_libraries(llvm_static INTERFACE ${LLVM_LIBRARIES} z zstd ${CMAKE_DL_LIBS})
target_link_options(llvm_static INTERFACE -static-libstdc++ LINKER:--gc-sections LINKER:--exclude-libs,ALL
                    LINKER:--as-needed LINKER:--build-id)

# Threads may be at work in the library when the process exits, or when a plug-in that loaded it is closed. So its
# globals are never destroyed (codegen/llvm/guard.c), and it is never unloaded.
set(is_shared $<STREQUAL:$<TARGET_PROPERTY:TYPE>,SHARED_LIBRARY>)
target_link_options(llvm_static INTERFACE "$<${is_shared}:LINKER:--wrap=__cxa_atexit,--wrap=atexit,-z,nodelete>")

# codegen/llvm/spirv_turn.c renews one of LLVM's statics, and needs its size.
set(spirv_library ${LLVM_LIBRARIES})
list(FILTER spirv_library INCLUDE REGEX SPIRVCodeGen)
execute_process(COMMAND ${CMAKE_NM} --defined-only --format=posix ${spirv_library} OUTPUT_VARIABLE symbols ERROR_QUIET)
if(NOT symbols MATCHES "_ZN4llvm19SPIRVModuleAnalysis3MAIE B [0-9a-f]+ ([0-9a-f]+)")
  message(FATAL_ERROR "${spirv_library} has no SPIRVModuleAnalysis::MAI; see codegen/llvm/spirv_turn.c")
endif()
set_source_files_properties(codegen/llvm/spirv_turn.c PROPERTIES
                            COMPILE_DEFINITIONS LLVM_SPIRV_ANALYSIS_BYTES=0x${CMAKE_MATCH_1})

# lld links LLVM several times faster.
if(EXISTS ${LLVM_BIN_DIR}/ld.lld)
  target_link_options(llvm_static INTERFACE -B${LLVM_BIN_DIR} -fuse-ld=lld)
endif()
