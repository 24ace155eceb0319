heapstress_library(hs_kit_runtime HOT LINK hs_kit_tracing fmt::fmt)
