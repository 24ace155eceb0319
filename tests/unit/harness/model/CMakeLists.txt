heapstress_unit_test(model LINK hs_model)
