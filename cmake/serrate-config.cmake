# find_package(serrate) defines serrate::serrate, the compiler with its runtime, and serrate::runtime, which has no LLVM;
# and serrate::command, which serrate_add_library() runs.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/serrate-targets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/serrate-add-library.cmake)
