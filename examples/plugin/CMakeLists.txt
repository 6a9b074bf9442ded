# A device of one's own, built against an installed Serrate. It uses only the header.
cmake_minimum_required(VERSION 3.16)
project(toy_plugin C)
find_package(serrate REQUIRED)
find_package(Threads REQUIRED)

add_executable(toy_firmware firmware.c)
target_link_libraries(toy_firmware PRIVATE serrate::plugin ${CMAKE_DL_LIBS})

add_library(toy MODULE driver.c)
target_link_libraries(toy PRIVATE serrate::plugin Threads::Threads)
target_compile_definitions(toy PRIVATE _GNU_SOURCE "TOY_FIRMWARE=\"$<TARGET_FILE:toy_firmware>\"")
add_dependencies(toy toy_firmware)
