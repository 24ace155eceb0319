heapstress_unit_test(parallel LINK hs_kit_runtime)
foreach(part policy relocation_map settings)
  target_sources(parallel_test PRIVATE ${PROJECT_SOURCE_DIR}/allocators/parallel/${part}.cpp)
endforeach()
