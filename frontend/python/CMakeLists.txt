# The target serrate_python makes an importable package in build/python, whose Python files link to the sources.
find_package(Python 3.11 COMPONENTS Interpreter Development.Module)
if(NOT Python_FOUND AND NOT SKBUILD)
  return()
endif()

set(package ${PROJECT_BINARY_DIR}/python/serrate)
file(GLOB sources CONFIGURE_DEPENDS *.c)
Python_add_library(serrate_python MODULE ${sources})
target_compile_definitions(serrate_python PRIVATE Py_LIMITED_API=0x030B0000 PY_SSIZE_T_CLEAN)
target_include_directories(serrate_python PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(serrate_python PRIVATE serrate ${CMAKE_DL_LIBS})
set_target_properties(serrate_python PROPERTIES OUTPUT_NAME _native SUFFIX .abi3.so C_VISIBILITY_PRESET hidden
                                                LIBRARY_OUTPUT_DIRECTORY ${package})

if(SKBUILD)
  include(wheel.cmake)
  return()
endif()

file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/serrate serrate/*.py serrate/*.pyi)
file(MAKE_DIRECTORY ${package}/_backend)
foreach(module ${modules})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/serrate/${module} ${package}/${module} SYMBOLIC)
endforeach()

# What an installation would record of pyproject.toml, so that torch.compile finds its back end here too.
file(WRITE ${package}.dist-info/METADATA "Metadata-Version: 2.1\nName: serrate\nVersion: ${PROJECT_VERSION}\n")
file(WRITE ${package}.dist-info/entry_points.txt "[torch_dynamo_backends]\nserrate = serrate._backend:backend\n")
