set(destination ${HEAPSTRESS_PLUGIN_DIR}/faulty)
set(folder ${PROJECT_BINARY_DIR}/${destination})
configure_file(faults.json ${folder}/g1.faults.json COPYONLY)
install(FILES ${folder}/g1.faults.json DESTINATION ${destination})

# G1 and the runtime once more, with their HS_FAULT hooks compiled in.
file(GLOB_RECURSE hooked_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/allocators/g1/*.cpp
     ${PROJECT_SOURCE_DIR}/allocators/kit/runtime/*.cpp)
add_library(faulty_g1 MODULE fault_choice.cpp ${hooked_sources})
set_target_properties(faulty_g1 PROPERTIES PREFIX "" OUTPUT_NAME g1-without-fault CXX_VISIBILITY_PRESET hidden
                      LIBRARY_OUTPUT_DIRECTORY ${folder} UNITY_BUILD_BATCH_SIZE 20)
target_compile_definitions(faulty_g1 PRIVATE HEAPSTRESS_FAULTS)
target_link_libraries(faulty_g1 PRIVATE hs_kit_tracing hs_kit_report fmt::fmt ${CMAKE_DL_LIBS})
target_link_options(faulty_g1 PRIVATE LINKER:--exclude-libs,ALL)
heapstress_optimize(faulty_g1)
install(TARGETS faulty_g1 LIBRARY DESTINATION ${destination})

# Each fault is a link to that library, which learns the fault from the name that it is loaded by.
file(READ faults.json list)
string(JSON count LENGTH "${list}" faults)
math(EXPR last "${count} - 1")
foreach(index RANGE ${last})
  string(JSON name GET "${list}" faults ${index} name)
  file(CREATE_LINK g1-without-fault.so ${folder}/${name}.so SYMBOLIC)
  install(FILES ${folder}/${name}.so DESTINATION ${destination})
endforeach()
