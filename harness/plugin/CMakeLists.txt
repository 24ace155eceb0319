heapstress_library(hs_plugin LINK hs_model hs_abi ${CMAKE_DL_LIBS})
