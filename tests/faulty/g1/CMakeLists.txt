heapstress_faulty_collector(g1 g1 kit)
