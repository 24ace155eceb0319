heapstress_library(hs_trace HOT RECURSE LINK hs_abi hs_model)
target_link_libraries(hs_trace PRIVATE backtrace)
