add_library(hs_abi INTERFACE)
target_include_directories(hs_abi INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
install(DIRECTORY heapstress DESTINATION include)
