#pragma once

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

}  // namespace heapstress
