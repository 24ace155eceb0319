# Stressors register themselves, so programs must link every one of them.
file(GLOB sources CONFIGURE_DEPENDS *.cpp fuzz/*.cpp probes/*.cpp benchmarks/*.cpp)
add_library(hs_stressors OBJECT ${sources})
target_link_libraries(hs_stressors PUBLIC hs_run)
heapstress_optimize(hs_stressors)
# A tail call would erase a frame that the event stack checker expects.
target_compile_options(hs_stressors PRIVATE -fno-optimize-sibling-calls)

heapstress_add_subfolders()
