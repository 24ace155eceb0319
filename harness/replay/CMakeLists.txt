heapstress_library(hs_replay HOT LINK hs_supervise hs_run)
