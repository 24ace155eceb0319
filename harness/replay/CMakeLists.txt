heapstress_library(hs_replay LINK hs_supervise hs_run)
