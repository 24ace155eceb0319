# heapstress_fault_links(NAME): installs the target faulty_NAME, and a link to it for each fault in the calling
# folder's faults.json. The library learns its fault from the name that it is loaded by.
function(heapstress_fault_links name)
  set(destination ${HEAPSTRESS_PLUGIN_DIR}/faulty)
  set(folder ${PROJECT_BINARY_DIR}/${destination})
  configure_file(faults.json ${folder}/${name}.faults.json COPYONLY)
  install(FILES ${folder}/${name}.faults.json DESTINATION ${destination})

  set_target_properties(faulty_${name} PROPERTIES PREFIX "" OUTPUT_NAME ${name}-without-fault
                        CXX_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${folder})
  target_link_libraries(faulty_${name} PRIVATE ${CMAKE_DL_LIBS})
  target_link_options(faulty_${name} PRIVATE LINKER:--exclude-libs,ALL)
  install(TARGETS faulty_${name} LIBRARY DESTINATION ${destination})

  file(READ faults.json list)
  string(JSON count LENGTH "${list}" faults)
  math(EXPR last "${count} - 1")
  foreach(index RANGE ${last})
    string(JSON fault GET "${list}" faults ${index} name)
    file(CREATE_LINK ${name}-without-fault.so ${folder}/${fault}.so SYMBOLIC)
    install(FILES ${folder}/${fault}.so DESTINATION ${destination})
  endforeach()
endfunction()

# heapstress_faulty_collector(NAME FOLDER...): the collector NAME once more, from those folders of allocators/
# with their HS_FAULT hooks compiled in.
function(heapstress_faulty_collector name)
  list(TRANSFORM ARGN REPLACE "(.+)" "${PROJECT_SOURCE_DIR}/allocators/\\1/*.cpp" OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE hooked_sources CONFIGURE_DEPENDS ${patterns})
  set(target faulty_${name})
  add_library(${target} MODULE ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/fault_choice.cpp ${hooked_sources})
  set_target_properties(${target} PROPERTIES UNITY_BUILD_BATCH_SIZE 20)
  target_compile_definitions(${target} PRIVATE HEAPSTRESS_FAULTS)
  target_link_libraries(${target} PRIVATE hs_kit_tracing hs_kit_report fmt::fmt)
  heapstress_optimize(${target})
  heapstress_fault_links(${name})
endfunction()

heapstress_add_subfolders()
