cmake_minimum_required(VERSION 3.20)
project(copier LANGUAGES C)

find_package(heapstress REQUIRED)

add_library(copier MODULE copier.c)
target_link_libraries(copier PRIVATE heapstress::abi)

enable_testing()
add_test(NAME certify COMMAND heapstress::heapstress certify $<TARGET_FILE:copier>)
