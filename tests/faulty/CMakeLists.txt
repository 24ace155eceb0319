# heapstress_fault_links(NAME): installs the target faulty_NAME, and a link to it for each fault in the calling
# folder's faults.json. The library learns its fault from the name that it is loaded by.
function(heapstress_fault_links name)
  set(destination ${HEAPSTRESS_PLUGIN_DIR}/faulty)
  set(folder ${PROJECT_BINARY_DIR}/${destination})
  if(name MATCHES -instrumented$)
    # Built only when asked for, and its faults are listed from then on.
    set_target_properties(faulty_${name} PROPERTIES EXCLUDE_FROM_ALL ON)
    add_custom_command(TARGET faulty_${name} POST_BUILD COMMAND ${CMAKE_COMMAND} -E copy
                       ${CMAKE_CURRENT_SOURCE_DIR}/faults.json ${folder}/${name}.faults.json)
    set(optional OPTIONAL)
  else()
    configure_file(faults.json ${folder}/${name}.faults.json COPYONLY)
  endif()
  install(FILES ${folder}/${name}.faults.json DESTINATION ${destination} ${optional})

  set_target_properties(faulty_${name} PROPERTIES PREFIX "" OUTPUT_NAME ${name}-without-fault
                        CXX_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${folder})
  target_link_libraries(faulty_${name} PRIVATE ${CMAKE_DL_LIBS})
  target_link_options(faulty_${name} PRIVATE LINKER:--exclude-libs,ALL)
  install(TARGETS faulty_${name} LIBRARY DESTINATION ${destination} ${optional})

  file(READ faults.json list)
  string(JSON count LENGTH "${list}" faults)
  math(EXPR last "${count} - 1")
  foreach(index RANGE ${last})
    string(JSON fault GET "${list}" faults ${index} name)
    file(CREATE_LINK ${name}-without-fault.so ${folder}/${fault}.so SYMBOLIC)
    install(FILES ${folder}/${fault}.so DESTINATION ${destination} ${optional})
  endforeach()
endfunction()

# heapstress_faulty_collector(NAME FOLDER...): the collector NAME once more, from a copy of those folders of
# allocators/ to which the edits in faults.json have been applied.
function(heapstress_faulty_collector name)
  set(from ${PROJECT_SOURCE_DIR}/allocators)
  set(copy ${CMAKE_CURRENT_BINARY_DIR}/edited)
  list(TRANSFORM ARGN REPLACE "(.+)" "${from}/\\1/*pp" OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE files RELATIVE ${from} CONFIGURE_DEPENDS ${patterns})
  list(FILTER files EXCLUDE REGEX /report/)
  list(TRANSFORM files PREPEND ${from}/ OUTPUT_VARIABLE originals)
  list(TRANSFORM files PREPEND ${copy}/allocators/ OUTPUT_VARIABLE copies)
  set(script ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/apply_edits.cmake)
  add_custom_command(OUTPUT edited.stamp BYPRODUCTS ${copies} DEPENDS ${originals} faults.json ${script}
                     COMMAND ${CMAKE_COMMAND} -DFROM=${from} -DTO=${copy}/allocators "-DFILES=${files}"
                             -DFAULTS=${CMAKE_CURRENT_SOURCE_DIR}/faults.json -P ${script}
                     COMMAND ${CMAKE_COMMAND} -E touch edited.stamp
                     COMMENT "Applying the faults of ${name}" VERBATIM)

  set(target faulty_${name})
  add_library(${target} MODULE edited.stamp ${copies})
  set_target_properties(${target} PROPERTIES UNITY_BUILD_BATCH_SIZE 20 EXPORT_COMPILE_COMMANDS OFF)
  target_include_directories(${target} BEFORE PRIVATE ${copy})
  target_compile_options(${target} PRIVATE -include ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/fault_switch.hpp
                         -Wno-misleading-indentation -ffile-prefix-map=${copy}/=)
  get_target_property(libraries ${name} LINK_LIBRARIES)
  target_link_libraries(${target} PRIVATE ${libraries})
  heapstress_optimize(${target})
  heapstress_fault_links(${name})
endfunction()

heapstress_add_subfolders()
