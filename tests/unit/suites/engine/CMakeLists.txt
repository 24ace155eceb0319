find_package(rapidcheck REQUIRED)
heapstress_unit_test(suite_engine LINK hs_suite_engine rapidcheck)
set_tests_properties(unit.suite_engine PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1")
