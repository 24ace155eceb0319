find_package(pegtl REQUIRED)
find_package(pugixml REQUIRED)
find_package(SQLiteCpp REQUIRED)
find_file(HEAPSTRESS_CHART_JS chart.min.js PATHS /usr/share/javascript/chart.js REQUIRED)
find_path(HEAPSTRESS_MUSTACHE_DIR kainjow/mustache.hpp REQUIRED)

file(GLOB assets CONFIGURE_DEPENDS html/assets/*)
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/assets.cpp)
add_custom_command(OUTPUT ${embedded}
  COMMAND ${CMAKE_COMMAND} -DCHART_JS=${HEAPSTRESS_CHART_JS} -DOUTPUT=${embedded} -P embed_assets.cmake
  DEPENDS ${assets} ${HEAPSTRESS_CHART_JS} html/assets.cpp.in html/embed_assets.cmake
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/html VERBATIM)
set_source_files_properties(${embedded} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

heapstress_library(hs_history FOLDER history LINK hs_model SQLiteCpp)
heapstress_library(hs_html FOLDER html LINK hs_history hs_trace)
target_sources(hs_html PRIVATE ${embedded})
target_include_directories(hs_html SYSTEM PRIVATE ${HEAPSTRESS_MUSTACHE_DIR})

heapstress_library(hs_reports LINK hs_history hs_html)
target_link_libraries(hs_reports PRIVATE pugixml::pugixml taocpp::pegtl)
