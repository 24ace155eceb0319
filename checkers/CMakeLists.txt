heapstress_add_subfolders()

add_library(hs_checkers OBJECT registrations.cpp)
target_link_libraries(hs_checkers PUBLIC hs_run)
