heapstress_library(hs_kit_runtime HOT LINK hs_abi fmt::fmt)
