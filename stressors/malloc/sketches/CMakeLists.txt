heapstress_subject_library(hs_malloc_sketches LINK hs_subject)

file(GLOB sketches *.c)
foreach(sketch IN LISTS sketches)
  cmake_path(GET sketch STEM name)
  set_source_files_properties(${sketch} PROPERTIES COMPILE_DEFINITIONS main=sketch_${name})
endforeach()
