find_package(Boost CONFIG REQUIRED COMPONENTS program_options)
find_package(ZLIB REQUIRED)
pkg_check_modules(libdw REQUIRED IMPORTED_TARGET libdw)

heapstress_library(hs_base FOLDER base LINK fmt::fmt Threads::Threads)
target_link_libraries(hs_base PRIVATE TBB::tbb)
target_compile_definitions(hs_base PRIVATE
  HEAPSTRESS_VERSION="${PROJECT_VERSION}" HEAPSTRESS_BIN_DIR="${HEAPSTRESS_BIN_DIR}"
  HEAPSTRESS_WORKER_DIR="${HEAPSTRESS_WORKER_DIR}" HEAPSTRESS_PLUGIN_DIR="${HEAPSTRESS_PLUGIN_DIR}"
  HEAPSTRESS_DATA_DIR="${HEAPSTRESS_DATA_DIR}")
heapstress_library(hs_model FOLDER model HOT LINK hs_base nlohmann_json::nlohmann_json)
heapstress_library(hs_replay FOLDER replay HOT LINK hs_instrumented hs_supervise hs_run)
heapstress_library(hs_campaign FOLDER campaign LINK hs_replay Boost::program_options)
heapstress_library(hs_mutator FOLDER mutator HOT LINK hs_plugin hs_shadow)
heapstress_library(hs_plugin FOLDER plugin LINK hs_model hs_abi ${CMAKE_DL_LIBS})
heapstress_library(hs_run FOLDER run LINK hs_mutator hs_trace)
heapstress_library(hs_shadow FOLDER shadow HOT LINK hs_model hs_abi)
heapstress_library(hs_worker_main FOLDER supervise/worker_side LINK hs_model ${CMAKE_DL_LIBS})
heapstress_library(hs_supervise FOLDER supervise LINK hs_model)
target_link_libraries(hs_supervise PRIVATE PkgConfig::libdw hs_plugin hs_trace)
add_dependencies(hs_supervise heapstress-reaper)
heapstress_library(hs_trace FOLDER trace HOT RECURSE LINK hs_abi hs_model)
target_link_libraries(hs_trace PRIVATE PkgConfig::libdw ZLIB::ZLIB)
heapstress_add_subfolders()

# heapstress_program(NAME SOURCE-FOLDER INSTALL-FOLDER). What registers itself must be among a program's objects.
function(heapstress_program name folder destination)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${name} ${sources})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${destination})
  install(TARGETS ${name} RUNTIME DESTINATION ${destination})
endfunction()

heapstress_program(heapstress app ${HEAPSTRESS_BIN_DIR})
target_link_libraries(heapstress PRIVATE hs_check hs_nightly hs_selftest)

# The reaper starts once for every case, so it loads no shared library but libc, and no sanitizer.
heapstress_program(heapstress-reaper supervise/reaper ${HEAPSTRESS_WORKER_DIR})
target_sources(heapstress-reaper PRIVATE supervise/process_table.cpp)
target_include_directories(heapstress-reaper PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(heapstress-reaper PRIVATE -fno-sanitize=all)
target_link_options(heapstress-reaper PRIVATE -fno-sanitize=all -static-libstdc++ -static-libgcc LINKER:--as-needed)

# Tests and extensions are libraries that the worker opens, so it exports all of these.
heapstress_program(heapstress-worker worker ${HEAPSTRESS_WORKER_DIR})
target_link_libraries(heapstress-worker PRIVATE hs_worker_main hs_stressors hs_checkers hs_instrumented)
target_include_directories(heapstress-worker PRIVATE ${PROJECT_BINARY_DIR}/generated)
# The path is where the loader finds the runtime of instrumented builds, which is preloaded by name.
set_target_properties(heapstress-worker PROPERTIES ENABLE_EXPORTS ON BUILD_WITH_INSTALL_RPATH ON
                      INSTALL_RPATH "$ORIGIN/../../lib")
foreach(library hs_base hs_model hs_plugin hs_trace hs_shadow hs_mutator hs_run hs_heap_checker hs_event_checkers
                hs_log_checker)
  # Not WHOLE_ARCHIVE: CMake repeats archives on the command line, and GNU ld then sees each symbol twice.
  target_link_libraries(heapstress-worker PRIVATE $<TARGET_OBJECTS:${library}> ${library})
endforeach()
