cmake_minimum_required(VERSION 3.25)
project(heapstress VERSION 0.2.0 LANGUAGES C CXX)

set(HEAPSTRESS_SANITIZE "" CACHE STRING "Value of -fsanitize=, or empty for none")
set(HEAPSTRESS_COLD_FLAGS "" CACHE STRING "Further flags for code whose speed does not matter, as -Og to build sooner")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_C_STANDARD 11)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

# Stacks are part of every verdict, so all builds keep line tables. A user's own -g level comes later, and wins.
string(PREPEND CMAKE_C_FLAGS "-g1 ")
string(PREPEND CMAKE_CXX_FLAGS "-g1 ")
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers
                    -fno-semantic-interposition "-ffile-prefix-map=${PROJECT_SOURCE_DIR}/="
                    "$<$<NOT:$<BOOL:$<TARGET_PROPERTY:HEAPSTRESS_HOT>>>:${HEAPSTRESS_COLD_FLAGS}>")
if(HEAPSTRESS_SANITIZE)
  add_compile_options(-fsanitize=${HEAPSTRESS_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${HEAPSTRESS_SANITIZE})
endif()

# The build folder has the layout of an installation, so programs find their parts in one way.
set(HEAPSTRESS_BIN_DIR bin)
set(HEAPSTRESS_WORKER_DIR libexec/heapstress)
set(HEAPSTRESS_PLUGIN_DIR lib/heapstress)
set(HEAPSTRESS_DATA_DIR share/heapstress)

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(TBB REQUIRED)
find_package(PkgConfig REQUIRED)
# In one place, so that the answer stays cached: with Abseil beneath RE2, pkg-config is very slow.
pkg_check_modules(re2 REQUIRED IMPORTED_TARGET re2)


# Spares a target the cold flags.
function(heapstress_optimize target)
  set_target_properties(${target} PROPERTIES HEAPSTRESS_HOT ON)
endfunction()

# heapstress_library(NAME [FOLDER subfolder] [HOT] [RECURSE] [LINK targets...]): a static library of the sources
# in the calling folder, or in that subfolder.
function(heapstress_library name)
  cmake_parse_arguments(arg "HOT;RECURSE" "FOLDER" "LINK" ${ARGN})
  cmake_path(APPEND CMAKE_CURRENT_SOURCE_DIR ${arg_FOLDER} *.cpp OUTPUT_VARIABLE pattern)
  if(arg_RECURSE)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${pattern})
  else()
    file(GLOB sources CONFIGURE_DEPENDS ${pattern})
  endif()
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PUBLIC ${arg_LINK})
  if(arg_HOT)
    heapstress_optimize(${name})
  endif()
endfunction()

# heapstress_plugin(NAME [LINK targets...]): NAME.so from the sources in and below the calling folder.
function(heapstress_plugin name)
  cmake_parse_arguments(arg "" "" "LINK" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp *.c)
  add_library(${name} MODULE ${sources})
  set_target_properties(${name} PROPERTIES PREFIX "" C_VISIBILITY_PRESET hidden CXX_VISIBILITY_PRESET hidden
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${HEAPSTRESS_PLUGIN_DIR})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PRIVATE hs_abi Threads::Threads ${arg_LINK})
  target_link_options(${name} PRIVATE LINKER:--exclude-libs,ALL)
  heapstress_optimize(${name})
  install(TARGETS ${name} LIBRARY DESTINATION ${HEAPSTRESS_PLUGIN_DIR})
endfunction()

# heapstress_add_subfolders([EXCEPT folders...]): every direct subfolder that has a CMakeLists.txt.
function(heapstress_add_subfolders)
  cmake_parse_arguments(arg "" "" "EXCEPT" ${ARGN})
  file(GLOB lists RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS */CMakeLists.txt)
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH folder)
    if(NOT folder IN_LIST arg_EXCEPT)
      add_subdirectory(${folder})
    endif()
  endforeach()
endfunction()

# Makes the target `product` build what `all` builds in and below a folder.
function(heapstress_add_to_product folder)
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(excluded ${target} EXCLUDE_FROM_ALL)
    if(NOT excluded)
      add_dependencies(product ${target})
    endif()
  endforeach()
  get_directory_property(subfolders DIRECTORY ${folder} SUBDIRECTORIES)
  foreach(subfolder IN LISTS subfolders)
    heapstress_add_to_product(${subfolder})
  endforeach()
endfunction()

include(CTest)
add_custom_target(product)
# The faulty allocators are part of the product, since `heapstress selftest` loads them.
foreach(folder allocators harness stressors checkers reports suites tests/faulty)
  add_subdirectory(${folder})
  heapstress_add_to_product(${folder})
endforeach()
install(DIRECTORY docs/ DESTINATION share/doc/heapstress)
install(FILES README.md CHANGELOG.md DESTINATION share/doc/heapstress)
install(CODE [[
  set(prefix "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}")
  file(MAKE_DIRECTORY "${prefix}/share/man/man1" "${prefix}/share/bash-completion/completions")
  execute_process(COMMAND "$<TARGET_FILE:heapstress>" --manual COMMAND gzip -9n
                  OUTPUT_FILE "${prefix}/share/man/man1/heapstress.1.gz" COMMAND_ERROR_IS_FATAL ANY)
  execute_process(COMMAND "$<TARGET_FILE:heapstress>" --completion
                  OUTPUT_FILE "${prefix}/share/bash-completion/completions/heapstress" COMMAND_ERROR_IS_FATAL ANY)
]])

# The package is not stripped, as findings name the functions and lines of its collectors.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The heapstress project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Stress tests for garbage collectors and malloc libraries")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "It runs threaded stressors against a collector plugin, a JVM or a malloc\nlibrary, checks the heap, and hands back failures that replay and shrink.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "binutils, g++, python3")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "default-jdk-headless, gdb, jtreg7")
include(CPack)

if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
