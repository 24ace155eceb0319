heapstress_library(hs_console LINK hs_model)
