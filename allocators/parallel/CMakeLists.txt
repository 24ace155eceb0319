heapstress_plugin(parallel LINK hs_kit_report)
# Compaction counts bits for every reference.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  target_compile_options(parallel PRIVATE -mpopcnt)
endif()
