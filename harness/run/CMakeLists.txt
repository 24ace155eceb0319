heapstress_library(hs_run LINK hs_plugin)
