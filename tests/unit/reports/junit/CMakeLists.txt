find_package(pugixml REQUIRED)
heapstress_unit_test(junit LINK hs_reports pugixml::pugixml)
