heapstress_library(hs_event_checkers FOLDER events HOT LINK hs_trace)
heapstress_library(hs_heap_checker FOLDER heap HOT LINK hs_run)
heapstress_library(hs_log_checker FOLDER logs HOT LINK hs_model)
heapstress_add_subfolders()

add_library(hs_checkers OBJECT registrations.cpp)
target_link_libraries(hs_checkers PUBLIC hs_run)
