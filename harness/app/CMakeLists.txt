find_package(Boost REQUIRED COMPONENTS program_options)

# What the commands share. The catalogue of stressors comes from the program that links it.
heapstress_library(hs_app LINK hs_malloc_catalogue hs_supervise hs_replay hs_console hs_result_file hs_abi)
target_link_libraries(hs_app PRIVATE
  Boost::program_options
  hs_html_report
  hs_junit
)

heapstress_add_subfolders()
