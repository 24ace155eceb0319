heapstress_unit_test(replay LINK hs_replay)
