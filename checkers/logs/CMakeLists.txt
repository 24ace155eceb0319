heapstress_library(hs_log_checker HOT LINK hs_model)
