heapstress_collector(g1)
