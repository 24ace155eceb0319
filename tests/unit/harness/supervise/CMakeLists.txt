heapstress_unit_test(supervise LINK hs_supervise)
# Two folders below the prefix, like a worker, so that it finds the keeper.
set_target_properties(supervise_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/unit)
