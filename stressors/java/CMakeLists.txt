# Apart from the other stressors, because the work is the JVM's and these need no optimising.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(hs_java_stressors OBJECT ${sources})
target_link_libraries(hs_java_stressors PUBLIC hs_run hs_supervise PkgConfig::re2)
target_link_libraries(hs_stressors INTERFACE hs_java_stressors $<TARGET_OBJECTS:hs_java_stressors>)

file(GLOB programs CONFIGURE_DEPENDS *.java)
foreach(program IN LISTS programs)
  cmake_path(GET program FILENAME name)
  configure_file(${program} ${PROJECT_BINARY_DIR}/${HEAPSTRESS_DATA_DIR}/java/${name} COPYONLY)
endforeach()
install(FILES ${programs} DESTINATION ${HEAPSTRESS_DATA_DIR}/java)
