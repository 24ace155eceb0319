heapstress_library(hs_check HOT LINK hs_event_checkers hs_log_checker PkgConfig::re2)
