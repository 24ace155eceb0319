# Commands register themselves, so they are sources of the program and not a library.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(heapstress ${sources})
target_link_libraries(heapstress PRIVATE
  hs_app
  hs_check
  hs_nightly
  hs_stressors
  hs_suite_run
  hs_certify
  hs_selftest
)
set_target_properties(heapstress PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${HEAPSTRESS_BIN_DIR})
install(TARGETS heapstress RUNTIME DESTINATION ${HEAPSTRESS_BIN_DIR})
