# What a build needs besides a compiler. A failure lists all of it, since `pip install` shows little else.
function(serrate_fail_without what)
  message(FATAL_ERROR "Serrate needs ${what}. Install what it is built with, and try again:
  Debian or Ubuntu (older releases get LLVM 22 from LLVM's own apt packages):
    apt install llvm-22-dev g++ pkg-config libzstd-dev zlib1g-dev libjson-c-dev libzip-dev libxxhash-dev python3-dev
  Any Linux, in an active conda environment:
    conda install -c conda-forge llvmdev=22.1.2 cxx-compiler pkg-config zlib zstd-static json-c libzip xxhash
If LLVM 22 is somewhere else, set CMAKE_ARGS=-DLLVM_CONFIG=/path/to/llvm-config for pip, or give CMake that option. \
A manylinux wheel of Serrate needs none of this.")
endfunction()

function(serrate_check_libraries)
  find_package(PkgConfig QUIET)
  if(NOT PkgConfig_FOUND)
    serrate_fail_without("pkg-config")
  endif()
  foreach(library json-c>=0.16 libzip libxxhash libzstd zlib)
    string(MAKE_C_IDENTIFIER ${library} name)
    pkg_check_modules(needed_${name} QUIET ${library})
    if(NOT needed_${name}_FOUND)
      serrate_fail_without("the library ${library}, with its headers")
    endif()
  endforeach()
endfunction()
