heapstress_collector(parallel)
# Compaction counts bits for every reference.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  target_compile_options(parallel PRIVATE -mpopcnt)
endif()
