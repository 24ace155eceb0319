#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace heapstress {

// A number that the user may set. It takes the suffixes of a size.
struct StressorOption {
  std::string name;
  uint64_t default_value = 0;
  std::string help;
  uint64_t lowest = 1;
  uint64_t highest = UINT32_MAX;
};

// The part that a stressor from --load takes in a certificate.
struct StressorRequirement {
  std::string name;         // a new requirement, or one of the profile's; by default the stressor's name
  std::string description;  // of a new one; by default the stressor's summary
  uint64_t iterations = 0;  // on each thread in the quick profile; by default it runs until it is proved
};

struct StressorInfo {
  std::string name;
  std::string summary;
  std::vector<std::string> needs;
  std::vector<StressorOption> options;
  uint32_t threads = 0;
  uint64_t heap_bytes = 0;
  StressorRequirement requirement;
  std::string library;  // empty for one of ours
};

struct CheckerInfo {
  std::string name;
  std::string summary;
  std::vector<std::string> needs;
  std::vector<std::string> finding_kinds;
  std::string library;
};

// What a worker's registries hold, for the supervisor, which loads none of it.
struct Catalogue {
  std::vector<StressorInfo> stressors;
  std::vector<StressorInfo> benchmarks;
  std::vector<CheckerInfo> checkers;
};

}  // namespace heapstress
