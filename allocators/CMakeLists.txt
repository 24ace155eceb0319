# heapstress_collector(NAME): a plugin built on the kit. Its folder `report` is a library apart, since that
# needs no speed, and the faulty copy of the collector links it too.
function(heapstress_collector name)
  file(GLOB reporting CONFIGURE_DEPENDS report/*.cpp)
  add_library(hs_${name}_report STATIC ${reporting})
  target_link_libraries(hs_${name}_report PUBLIC hs_kit_report)
  heapstress_plugin(${name} LINK hs_${name}_report)
  get_target_property(sources ${name} SOURCES)
  list(REMOVE_ITEM sources ${reporting})
  set_target_properties(${name} PROPERTIES SOURCES "${sources}" UNITY_BUILD_BATCH_SIZE 16)
endfunction()

heapstress_add_subfolders()
