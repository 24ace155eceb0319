// What a worker can tell the supervisor of a plugin, and of its own stressors and checkers.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace heapstress {

struct AllocatorOption {
  std::string spelling;  // as "-XX:MaxGCPauseMillis=N"
  std::string help;
};

// What a plugin says of itself before it makes a heap.
struct AllocatorInfo {
  std::string name;
  std::string summary;
  std::string path;
  // "moving", "generational", "concurrent", "conservative", "events", "string-dedup", "jdk8-log" and
  // "unified-log" for its promises, and the name of each optional table that it offers.
  std::set<std::string> capabilities;
  std::vector<AllocatorOption> options;
  std::map<std::string, std::string> parts;  // the builds of what it loads, as "jdk"
  std::string jdk_home;                      // of a JVM that has found one
};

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
