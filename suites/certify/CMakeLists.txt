find_package(OpenSSL REQUIRED COMPONENTS Crypto)

heapstress_library(hs_certify LINK hs_app hs_certificate)
target_link_libraries(hs_certify PRIVATE OpenSSL::Crypto hs_plugin)
