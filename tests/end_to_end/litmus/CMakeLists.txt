# The tests build litmus.c themselves, as a user would. It is a target here so that it is linted.
add_library(litmus OBJECT EXCLUDE_FROM_ALL litmus.c)
add_executable(litmus-runner litmus_runner.cpp)
target_include_directories(litmus-runner PRIVATE ${PROJECT_SOURCE_DIR})

if(TARGET g1-instrumented)
  add_custom_target(instrumented_collectors ALL)
  add_dependencies(instrumented_collectors g1-instrumented parallel-instrumented semispace-instrumented
                   faulty_g1-instrumented)
endif()
