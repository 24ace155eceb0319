heapstress_library(hs_trace HOT RECURSE LINK hs_abi hs_model)
find_package(ZLIB REQUIRED)
target_link_libraries(hs_trace PRIVATE backtrace ZLIB::ZLIB)

# backtrace.h lies among GCC's own headers, where clang-tidy does not look.
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=include OUTPUT_VARIABLE gcc_headers
                OUTPUT_STRIP_TRAILING_WHITESPACE)
target_compile_options(hs_trace PRIVATE -idirafter${gcc_headers})
