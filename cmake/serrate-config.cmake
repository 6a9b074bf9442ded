# find_package(serrate) defines serrate::serrate, the compiler with its runtime, and serrate::runtime, which has no LLVM.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/serrate-targets.cmake)
