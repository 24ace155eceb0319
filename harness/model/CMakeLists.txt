heapstress_library(hs_model LINK hs_base nlohmann_json::nlohmann_json)
