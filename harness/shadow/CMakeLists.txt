heapstress_library(hs_shadow HOT LINK hs_model hs_abi)
