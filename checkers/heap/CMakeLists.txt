heapstress_library(hs_heap_checker HOT LINK hs_run)
