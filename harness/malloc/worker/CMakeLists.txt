add_executable(heapstress-malloc-subject subject_main.c)
heapstress_subject_code(heapstress-malloc-subject)
target_link_libraries(heapstress-malloc-subject PRIVATE hs_malloc_workloads hs_malloc_sketches)
# The crash handler unwinds, and must not load a library to do so.
target_link_options(heapstress-malloc-subject PRIVATE -static-libgcc)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(heapstress-malloc-worker ${sources})
target_link_libraries(heapstress-malloc-worker PRIVATE hs_worker_main hs_malloc_catalogue hs_subject)
add_dependencies(heapstress-malloc-worker heapstress-malloc-subject)

set_target_properties(heapstress-malloc-worker heapstress-malloc-subject PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${HEAPSTRESS_WORKER_DIR})
install(TARGETS heapstress-malloc-worker heapstress-malloc-subject RUNTIME DESTINATION ${HEAPSTRESS_WORKER_DIR})
