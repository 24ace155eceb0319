# suite_parsers.sh builds the fuzzer with clang. This only keeps its source in step with the parsers.
add_library(suite_parsers_fuzz_target OBJECT suite_parsers.cpp)
target_link_libraries(suite_parsers_fuzz_target PRIVATE hs_suite_engine)
