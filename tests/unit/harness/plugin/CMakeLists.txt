heapstress_unit_test(plugin LINK hs_plugin)
