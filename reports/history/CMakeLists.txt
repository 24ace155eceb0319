find_package(SQLiteCpp REQUIRED)
heapstress_library(hs_history LINK hs_model)
target_link_libraries(hs_history PRIVATE SQLiteCpp)
