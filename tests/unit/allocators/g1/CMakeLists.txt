heapstress_unit_test(g1 LINK hs_kit_tracing)

# The plugin exports one symbol, so the parts under test are compiled in.
set(parts
  evacuation/copy_space.cpp heap/eden.cpp heap/heap.cpp heap/region_table.cpp marking/mark_stack.cpp
  policy/candidates.cpp policy/policy.cpp policy/sizing.cpp remset/refinement.cpp remset/remembered_set.cpp)
list(TRANSFORM parts PREPEND ${PROJECT_SOURCE_DIR}/allocators/g1/)
target_sources(g1_test PRIVATE ${parts})
