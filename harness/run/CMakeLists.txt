heapstress_library(hs_run LINK hs_mutator hs_trace)
