heapstress_unit_test(run LINK hs_heap_checker)
