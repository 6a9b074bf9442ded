# A program with no operating system and no C library. With Serrate installed:
#   cmake -S . -B build --toolchain aarch64-none-elf.cmake && cmake --build build && qemu-aarch64 build/firmware
# Add -DKERNEL_TARGET=c to have the C compiler compile the kernel too.
cmake_minimum_required(VERSION 3.21)
project(firmware LANGUAGES C)

set(KERNEL_TARGET aarch64-none-elf CACHE STRING "What Serrate compiles the kernel for")
find_package(serrate 0.1 REQUIRED)
serrate_add_library(sensors SOURCE kernels.py SIGNATURES "peaks(float32[sensors, *])" TARGET ${KERNEL_TARGET} FREESTANDING)

add_executable(firmware firmware.c board.c)
target_compile_options(firmware PRIVATE -ffreestanding -Os)
target_link_options(firmware PRIVATE -nostdlib -static LINKER:--gc-sections,--entry=board_start)
target_link_libraries(firmware PRIVATE sensors)
