# Debian's pytest belongs to Debian's Python, which need not be the first in PATH.
find_program(HEAPSTRESS_PYTHON python3 HINTS /usr/bin REQUIRED)

file(GLOB files CONFIGURE_DEPENDS test_*.py)
foreach(file IN LISTS files)
  cmake_path(GET file STEM stem)
  string(REGEX REPLACE "^test_" "end_to_end." name ${stem})
  add_test(NAME ${name} COMMAND ${HEAPSTRESS_PYTHON} -B -m pytest -q -rfEs -p no:cacheprovider ${file})
  set_tests_properties(${name} PROPERTIES TIMEOUT 1200 SKIP_REGULAR_EXPRESSION "\n[0-9]+ skipped in "
                       ENVIRONMENT "HEAPSTRESS_BUILD=${PROJECT_BINARY_DIR};PYTEST_DISABLE_PLUGIN_AUTOLOAD=1")
endforeach()
# A fresh build has no times to go by. Starting the longest first leaves no processor idle at the end.
set_tests_properties(end_to_end.malloc PROPERTIES COST 150)
foreach(name collector_limits g1 hotspot instrumented java_stressors java_tests outside_plugins slurm verdicts)
  set_tests_properties(end_to_end.${name} PROPERTIES COST 30)
endforeach()
# Some faults are races, which show only while both of their threads have a processor.
set_tests_properties(end_to_end.selftest PROPERTIES RUN_SERIAL ON)

heapstress_add_subfolders()
