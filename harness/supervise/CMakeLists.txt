pkg_check_modules(libdw REQUIRED IMPORTED_TARGET libdw)

add_subdirectory(keeper)
heapstress_library(hs_worker_main FOLDER worker_side LINK hs_model ${CMAKE_DL_LIBS})

heapstress_library(hs_supervise LINK hs_model)
target_link_libraries(hs_supervise PRIVATE PkgConfig::libdw hs_plugin hs_trace)
add_dependencies(hs_supervise heapstress-keeper)
