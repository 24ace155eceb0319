heapstress_library(hs_kit_tracing HOT LINK hs_abi Threads::Threads)
set_target_properties(hs_kit_tracing PROPERTIES CXX_VISIBILITY_PRESET hidden)
