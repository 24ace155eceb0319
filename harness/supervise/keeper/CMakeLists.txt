# The keeper starts once for every case, so it loads no shared library but libc, and no sanitizer.
add_executable(heapstress-keeper keeper.cpp ../process_table.cpp)
target_include_directories(heapstress-keeper PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(heapstress-keeper PRIVATE -fno-sanitize=all)
target_link_options(heapstress-keeper PRIVATE -fno-sanitize=all -static-libstdc++ -static-libgcc LINKER:--as-needed)
set_target_properties(heapstress-keeper PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${HEAPSTRESS_WORKER_DIR})
install(TARGETS heapstress-keeper RUNTIME DESTINATION ${HEAPSTRESS_WORKER_DIR})
