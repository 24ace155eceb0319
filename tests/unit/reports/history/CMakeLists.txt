heapstress_unit_test(history LINK hs_history)
