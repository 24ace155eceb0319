heapstress_unit_test(kit LINK hs_kit_report)
