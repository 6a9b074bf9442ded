# find_package(serrate) defines serrate::serrate, the compiler with its runtime, and serrate::runtime, which has no LLVM;
# serrate::plugin, which is only the headers; and serrate::command, which serrate_add_library() runs.
include(CMakeFindDependencyMacro)
if(CMAKE_SYSTEM_NAME MATCHES "^(Linux|Android|OHOS)$")
  find_dependency(Threads)
  include(${CMAKE_CURRENT_LIST_DIR}/serrate-targets.cmake)
endif()
include(${CMAKE_CURRENT_LIST_DIR}/serrate-command.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/serrate-add-library.cmake)
