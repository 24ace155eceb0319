# heapstress-mutants is a Python program that needs only the standard library.
set(package ${HEAPSTRESS_DATA_DIR}/mutants)
file(GLOB modules RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.py)
foreach(module IN LISTS modules)
  configure_file(${module} ${PROJECT_BINARY_DIR}/${package}/${module} COPYONLY)
endforeach()
install(FILES ${modules} DESTINATION ${package})

configure_file(heapstress-mutants.in ${PROJECT_BINARY_DIR}/${HEAPSTRESS_BIN_DIR}/heapstress-mutants @ONLY)
install(PROGRAMS ${PROJECT_BINARY_DIR}/${HEAPSTRESS_BIN_DIR}/heapstress-mutants DESTINATION ${HEAPSTRESS_BIN_DIR})
