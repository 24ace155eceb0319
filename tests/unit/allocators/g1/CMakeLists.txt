# The plugin exports one symbol, so its objects are linked in.
heapstress_unit_test(g1 LINK $<TARGET_OBJECTS:g1> hs_g1_report)
add_dependencies(g1_test g1)
