heapstress_library(hs_worker_main LINK hs_model ${CMAKE_DL_LIBS})
