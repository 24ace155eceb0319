heapstress_unit_test(shadow LINK hs_shadow)
