find_package(pegtl REQUIRED)
pkg_check_modules(re2 REQUIRED IMPORTED_TARGET GLOBAL re2)
heapstress_library(hs_suite_engine LINK hs_base hs_model)
target_link_libraries(hs_suite_engine PRIVATE taocpp::pegtl PkgConfig::re2)
