# heapstress_beside_malloc(TARGET): for code that shares a process with a malloc under test. Sanitizers bring
# a malloc of their own, so they stay out.
function(heapstress_beside_malloc target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD OFF)
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR})
  target_compile_definitions(${target} PRIVATE _GNU_SOURCE)
  target_compile_options(${target} PRIVATE -O2 -fno-sanitize=all)
  target_link_options(${target} PRIVATE -fno-sanitize=all)
endfunction()

file(GLOB sources CONFIGURE_DEPENDS runtime/*.c runtime/*.cpp ${PROJECT_SOURCE_DIR}/stressors/malloc/*.c)
add_executable(heapstress-malloc-host worker/host_main.c ${sources})
heapstress_beside_malloc(heapstress-malloc-host)
target_link_libraries(heapstress-malloc-host PRIVATE hs_abi Threads::Threads)

file(GLOB sources CONFIGURE_DEPENDS worker/*.cpp)
add_executable(heapstress-malloc-worker ${sources} runtime/entry_points.c)
target_link_libraries(heapstress-malloc-worker PRIVATE hs_worker_main hs_supervise hs_malloc_catalogue nlohmann_json::nlohmann_json)
add_dependencies(heapstress-malloc-worker heapstress-malloc-host)

set_target_properties(heapstress-malloc-worker heapstress-malloc-host PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${HEAPSTRESS_WORKER_DIR})
install(TARGETS heapstress-malloc-worker heapstress-malloc-host RUNTIME DESTINATION ${HEAPSTRESS_WORKER_DIR})
