# A user's project, which check.sh builds against an installed Serrate.
cmake_minimum_required(VERSION 3.16)
project(consumer LANGUAGES C)

find_package(serrate 0.1 REQUIRED)

add_executable(embed ../../examples/embed.c)
target_link_libraries(embed PRIVATE serrate::serrate m)

add_executable(runtime_only runtime_only.c)
target_link_libraries(runtime_only PRIVATE serrate::runtime)
