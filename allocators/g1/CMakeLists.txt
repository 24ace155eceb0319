heapstress_plugin(g1 LINK hs_kit_tracing hs_kit_report fmt::fmt)
set_target_properties(g1 PROPERTIES UNITY_BUILD_BATCH_SIZE 16)
