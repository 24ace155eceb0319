# heapstress_subject_code(TARGET): for code that shares a process with a malloc under test. Sanitizers bring
# a malloc of their own, so they stay out.
function(heapstress_subject_code target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD OFF)
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR})
  target_compile_definitions(${target} PRIVATE _GNU_SOURCE)
  target_compile_options(${target} PRIVATE -O2 -fno-sanitize=all)
  target_link_options(${target} PRIVATE -fno-sanitize=all)
endfunction()

# heapstress_subject_library(NAME [LINK targets...]): a library of the calling folder's C sources. They are
# installed too, because reproducers are put together from them.
function(heapstress_subject_library name)
  cmake_parse_arguments(arg "" "" "LINK" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS *.c *.h)
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  set(destination ${HEAPSTRESS_DATA_DIR}/reproducer/${folder})
  add_custom_command(OUTPUT sources.copied DEPENDS ${sources}
    COMMAND ${CMAKE_COMMAND} -E make_directory ${PROJECT_BINARY_DIR}/${destination}
    COMMAND ${CMAKE_COMMAND} -E copy ${sources} ${PROJECT_BINARY_DIR}/${destination}
    COMMAND ${CMAKE_COMMAND} -E touch sources.copied)
  install(FILES ${sources} DESTINATION ${destination})
  add_library(${name} STATIC ${sources} sources.copied)
  target_link_libraries(${name} PUBLIC ${arg_LINK})
  heapstress_subject_code(${name})
endfunction()

add_subdirectory(runtime)
add_subdirectory(worker)
