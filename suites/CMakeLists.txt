find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(pegtl REQUIRED)
pkg_check_modules(re2 REQUIRED IMPORTED_TARGET GLOBAL re2)

heapstress_library(hs_suite_engine FOLDER engine LINK hs_model)
target_link_libraries(hs_suite_engine PRIVATE taocpp::pegtl PkgConfig::re2)
heapstress_library(hs_suite_run FOLDER runner LINK hs_campaign hs_malloc_catalogue hs_suite_engine)
heapstress_library(hs_shrink FOLDER shrink LINK hs_campaign)
heapstress_library(hs_nightly FOLDER nightly LINK hs_reports hs_shrink hs_suite_run)
heapstress_library(hs_certify FOLDER certify LINK hs_campaign hs_malloc_catalogue hs_reports OpenSSL::Crypto)
heapstress_library(hs_selftest FOLDER selftest LINK hs_certify)

heapstress_add_subfolders()
