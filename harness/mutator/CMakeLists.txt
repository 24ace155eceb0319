heapstress_library(hs_mutator HOT LINK hs_plugin hs_shadow)
