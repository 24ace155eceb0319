heapstress_library(hs_instrumented LINK hs_trace TBB::tbb)
if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  return()
endif()

# The runtime is also loaded beneath malloc libraries, so it needs no C++ library and never allocates in a hook.
file(GLOB sources CONFIGURE_DEPENDS runtime/*.cpp)
add_library(heapstress-instrumented SHARED ${sources})
find_library(zydis_library Zydis REQUIRED)
target_include_directories(heapstress-instrumented PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(heapstress-instrumented PRIVATE ${zydis_library})
target_compile_options(heapstress-instrumented PRIVATE -fno-sanitize=all -fno-exceptions -fno-rtti -mcx16)
target_link_options(heapstress-instrumented PRIVATE -fno-sanitize=all LINKER:-z,now,-z,nodelete,--as-needed)
set_target_properties(heapstress-instrumented PROPERTIES CXX_VISIBILITY_PRESET hidden UNITY_BUILD OFF
                      EXPORT_NAME instrumented LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
heapstress_optimize(heapstress-instrumented)

# -Wp hands the option to the compiler proper, so that a link with the same flags leaves out ThreadSanitizer's
# own runtime. Without its macro, the source stays the one that ships.
set(instrumenting_flags -Wp,-fsanitize=thread -U__SANITIZE_THREAD__ -fsanitize-coverage=trace-pc -fno-lto -fno-plt
                        -Wno-unknown-warning-option -Wno-tsan)
target_compile_options(heapstress-instrumented INTERFACE ${instrumenting_flags})
target_link_libraries(heapstress-instrumented INTERFACE hs_abi)
install(TARGETS heapstress-instrumented EXPORT heapstress-targets LIBRARY DESTINATION lib)
list(JOIN instrumenting_flags " " instrumenting_flags)
configure_file(heapstress-instrumented.pc.in ${PROJECT_BINARY_DIR}/lib/pkgconfig/heapstress-instrumented.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/lib/pkgconfig/heapstress-instrumented.pc DESTINATION lib/pkgconfig)

# NAME-instrumented, for each bundled collector. They are built only when asked for, and divided into libraries as
# the plain ones are, since the faulty copy of a collector links those too.
function(heapstress_instrumented_target name type)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/allocators/)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${ARGN})
  if(type STREQUAL MODULE)
    list(FILTER sources EXCLUDE REGEX "/report/[^/]*$")
  endif()
  add_library(${name} ${type} EXCLUDE_FROM_ALL ${sources})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PRIVATE heapstress-instrumented Threads::Threads fmt::fmt)
  set_target_properties(${name} PROPERTIES CXX_VISIBILITY_PRESET hidden UNITY_BUILD_BATCH_SIZE 24
                        EXPORT_COMPILE_COMMANDS OFF)
endfunction()

heapstress_instrumented_target(hs_kit_instrumented STATIC kit/tracing/*.cpp kit/runtime/*.cpp)
heapstress_optimize(hs_kit_instrumented)
foreach(collector g1 parallel semispace)
  set(plugin ${collector}-instrumented)
  heapstress_instrumented_target(${plugin} MODULE ${collector}/*.cpp)
  if(EXISTS ${PROJECT_SOURCE_DIR}/allocators/${collector}/report)
    heapstress_instrumented_target(hs_${plugin}_report STATIC kit/report/*.cpp ${collector}/report/*.cpp)
    target_link_libraries(${plugin} PRIVATE hs_${plugin}_report)
  endif()
  target_link_libraries(${plugin} PRIVATE hs_kit_instrumented)
  target_link_options(${plugin} PRIVATE LINKER:--exclude-libs,ALL)
  set_target_properties(${plugin} PROPERTIES PREFIX ""
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${HEAPSTRESS_PLUGIN_DIR})
  heapstress_optimize(${plugin})
  install(TARGETS ${plugin} LIBRARY DESTINATION ${HEAPSTRESS_PLUGIN_DIR} OPTIONAL)
endforeach()
