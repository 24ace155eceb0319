# A .cpp test is a shared object that the worker opens, so the worker exports all of these.
set(exported_libraries
  hs_base
  hs_model
  hs_plugin
  hs_trace
  hs_shadow
  hs_mutator
  hs_run
  hs_heap_checker
  hs_event_checkers
  hs_log_checker
)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(heapstress-worker ${sources})
target_link_libraries(heapstress-worker PRIVATE hs_worker_main hs_stressors)
foreach(library IN LISTS exported_libraries)
  # Not WHOLE_ARCHIVE: CMake repeats archives on the command line, and GNU ld then sees each symbol twice.
  target_link_libraries(heapstress-worker PRIVATE $<TARGET_OBJECTS:${library}> ${library})
endforeach()
set_target_properties(heapstress-worker PROPERTIES ENABLE_EXPORTS ON
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${HEAPSTRESS_WORKER_DIR})
install(TARGETS heapstress-worker RUNTIME DESTINATION ${HEAPSTRESS_WORKER_DIR})
