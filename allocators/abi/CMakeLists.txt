include(CMakePackageConfigHelpers)

add_library(hs_abi INTERFACE)
set_target_properties(hs_abi PROPERTIES EXPORT_NAME abi)
target_include_directories(hs_abi INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}> $<INSTALL_INTERFACE:include>)
install(DIRECTORY heapstress DESTINATION include)

# Both descriptions find the prefix from their own place, so an installation can be moved.
set(package_folder lib/cmake/heapstress)
install(TARGETS hs_abi EXPORT heapstress-targets)
install(EXPORT heapstress-targets NAMESPACE heapstress:: DESTINATION ${package_folder})
configure_package_config_file(heapstress-config.cmake.in heapstress-config.cmake INSTALL_DESTINATION ${package_folder})
write_basic_package_version_file(heapstress-config-version.cmake COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/heapstress-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/heapstress-config-version.cmake
        DESTINATION ${package_folder})

configure_file(heapstress.pc.in heapstress.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/heapstress.pc DESTINATION lib/pkgconfig)
