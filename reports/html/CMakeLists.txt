find_file(HEAPSTRESS_CHART_JS chart.min.js PATHS /usr/share/javascript/chart.js REQUIRED)
find_path(HEAPSTRESS_MUSTACHE_DIR kainjow/mustache.hpp REQUIRED)

file(GLOB assets CONFIGURE_DEPENDS assets/*)
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/assets.cpp)
add_custom_command(OUTPUT ${embedded}
  COMMAND ${CMAKE_COMMAND} -DCHART_JS=${HEAPSTRESS_CHART_JS} -DOUTPUT=${embedded} -P embed_assets.cmake
  DEPENDS ${assets} ${HEAPSTRESS_CHART_JS} assets.cpp.in embed_assets.cmake
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} VERBATIM)
set_source_files_properties(${embedded} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

heapstress_library(hs_html LINK hs_model)
target_sources(hs_html PRIVATE ${embedded})
target_include_directories(hs_html SYSTEM PRIVATE ${HEAPSTRESS_MUSTACHE_DIR})
