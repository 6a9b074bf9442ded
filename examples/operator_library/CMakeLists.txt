# An operator library, compiled ahead of time, and a C program that calls it. With Serrate installed:
#   cmake -S . -B build && cmake --build build && build/call_operators
cmake_minimum_required(VERSION 3.16)
project(operator_library LANGUAGES C)

find_package(serrate 0.1 REQUIRED)
serrate_add_library(ops SOURCE operators.py SIGNATURE_FILE signatures.txt)

add_executable(call_operators call_operators.c)
target_link_libraries(call_operators PRIVATE ops)
