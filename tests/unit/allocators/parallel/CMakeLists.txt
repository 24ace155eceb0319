heapstress_unit_test(parallel LINK $<TARGET_OBJECTS:parallel> hs_parallel_report)
add_dependencies(parallel_test parallel)
