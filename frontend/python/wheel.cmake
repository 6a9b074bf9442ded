# What a wheel holds besides the Python files, so that it needs only the C library:
#
#   serrate/_native.abi3.so
#   serrate/lib/    libserrate, with LLVM inside
#   serrate/bin/    the command, and libraries that only it loads, so they never meet those of another Python package
#
# The licence of each bundled library goes beside Serrate's own, in the wheel's metadata.
set(licences ${SKBUILD_METADATA_DIR}/licenses)

set(SERRATE_CONDA_PREFIX "" CACHE PATH "The conda environment that the bundled libraries come from, if any")

function(install_conda_licence_of path)
  file(REAL_PATH ${SERRATE_CONDA_PREFIX} prefix)
  file(RELATIVE_PATH within ${prefix} ${path})
  file(GLOB records ${prefix}/conda-meta/*.json)
  foreach(record ${records})
    file(READ ${record} contents)
    string(FIND "${contents}" "\"${within}\"" place)
    if(place GREATER -1)
      string(JSON package GET "${contents}" name)
      string(JSON folder GET "${contents}" extracted_package_dir)
      break()
    endif()
  endforeach()
  # GCC's packages keep theirs in the environment.
  if(package MATCHES "^libstdcxx")
    install(DIRECTORY ${prefix}/share/licenses/libstdc++ DESTINATION ${licences} COMPONENT wheel)
  elseif(package AND EXISTS ${folder}/info/licenses)
    install(DIRECTORY ${folder}/info/licenses/ DESTINATION ${licences}/${package} COMPONENT wheel)
  else()
    message(FATAL_ERROR "Found no licence for ${path} in ${prefix}")
  endif()
endfunction()

# Installs the licence of the package that owns `file`.
function(install_licence_of file)
  file(REAL_PATH ${file} path)
  if(SERRATE_CONDA_PREFIX)
    install_conda_licence_of(${path})
    return()
  endif()
  string(REGEX REPLACE "^/usr" "" path_before_usr_merge ${path})
  execute_process(COMMAND dpkg-query --search ${path} ${path_before_usr_merge} OUTPUT_VARIABLE owner ERROR_QUIET)
  string(REGEX MATCH "^[^:]+" package "${owner}")
  set(copyright /usr/share/doc/${package}/copyright)
  if(NOT EXISTS ${copyright})
    message(WARNING "Found no licence for ${path}. Add it to the wheel before you pass the wheel on.")
    return()
  endif()
  file(REAL_PATH ${copyright} copyright)
  install(FILES ${copyright} DESTINATION ${licences}/${package} COMPONENT wheel)

  # Debian's notices refer to the full texts by their paths.
  file(READ ${copyright} notice)
  string(REGEX MATCHALL "/usr/share/common-licenses/[A-Za-z0-9.-]*[A-Za-z0-9]" texts "${notice}")
  list(REMOVE_DUPLICATES texts)
  foreach(text ${texts})
    if(EXISTS ${text})
      file(REAL_PATH ${text} text)
      install(FILES ${text} DESTINATION ${licences}/common-licenses COMPONENT wheel)
    endif()
  endforeach()
endfunction()

function(bundle_library file destination)
  cmake_path(GET file FILENAME soname)
  file(REAL_PATH ${file} path)
  install(FILES ${path} DESTINATION ${destination} RENAME ${soname} COMPONENT wheel)
  install_licence_of(${path})
endfunction()

# Bundles a shared library under its soname, with all that it loads but the C library.
function(bundle_with_dependencies file destination)
  execute_process(COMMAND ${CMAKE_OBJDUMP} --private-headers ${file} OUTPUT_VARIABLE headers COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCH "SONAME +([^\n]+)" _ "${headers}")
  cmake_path(REPLACE_FILENAME file ${CMAKE_MATCH_1})
  execute_process(COMMAND ldd ${file} OUTPUT_VARIABLE listing COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "=> /[^ ]+" dependencies "${listing}")
  list(TRANSFORM dependencies REPLACE "=> " "")
  list(FILTER dependencies EXCLUDE REGEX "/(ld-|lib(c|m|dl|pthread|rt|gcc_s)\\.so)")
  foreach(library ${file} ${dependencies})
    bundle_library(${library} ${destination})
  endforeach()
endfunction()

# Linked in, like LLVM, since a shared copy would stand in for other packages' own.
find_library(ZLIB_ARCHIVE libz.a REQUIRED)
find_library(ZSTD_ARCHIVE libzstd.a REQUIRED)
get_target_property(libraries llvm_static INTERFACE_LINK_LIBRARIES)
list(TRANSFORM libraries REPLACE "^z$" ${ZLIB_ARCHIVE})
list(TRANSFORM libraries REPLACE "^zstd$" ${ZSTD_ARCHIVE})
set_target_properties(llvm_static PROPERTIES INTERFACE_LINK_LIBRARIES "${libraries}")

# A wheel cannot hold symbolic links, so the library is one file named by its soname.
set_target_properties(serrate PROPERTIES VERSION 0 INSTALL_RPATH "$ORIGIN")
set_target_properties(serrate_python PROPERTIES INSTALL_RPATH "$ORIGIN/lib")
set_target_properties(serrate_command PROPERTIES INSTALL_RPATH "$ORIGIN;$ORIGIN/../lib")
# Unlike a RUNPATH, an RPATH also serves the libraries that libzip loads.
set_property(TARGET serrate_command APPEND PROPERTY LINK_OPTIONS LINKER:--disable-new-dtags)
install(TARGETS serrate_python LIBRARY DESTINATION serrate COMPONENT wheel)
install(TARGETS serrate LIBRARY DESTINATION serrate/lib COMPONENT wheel NAMELINK_SKIP)
install(TARGETS serrate_command RUNTIME DESTINATION serrate/bin COMPONENT wheel)

get_directory_property(command_libraries DIRECTORY ../cli DEFINITION file_formats_LINK_LIBRARIES)
foreach(library ${command_libraries})
  bundle_with_dependencies(${library} serrate/bin)
endforeach()

# These are compiled into libserrate.
find_file(XXHASH_HEADER xxhash.h REQUIRED)
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libstdc++.a OUTPUT_VARIABLE cxx_library
                OUTPUT_STRIP_TRAILING_WHITESPACE)
foreach(file ${LLVM_BIN_DIR}/llvm-config ${ZLIB_ARCHIVE} ${ZSTD_ARCHIVE} ${cxx_library} ${XXHASH_HEADER})
  install_licence_of(${file})
endforeach()
