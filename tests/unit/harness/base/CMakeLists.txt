heapstress_unit_test(base LINK hs_base)
