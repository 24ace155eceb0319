find_package(pegtl REQUIRED)
find_package(pugixml REQUIRED)
heapstress_library(hs_junit LINK hs_model)
target_link_libraries(hs_junit PRIVATE pugixml::pugixml taocpp::pegtl)
