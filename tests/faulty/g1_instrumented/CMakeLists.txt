if(TARGET g1-instrumented)
  heapstress_faulty_collector(g1-instrumented g1 kit)
endif()
