#pragma once

#include <filesystem>
#include <string>

namespace heapstress::hotspot {

struct Jdk {
  std::filesystem::path home;
  std::filesystem::path library;  // libjvm.so
  std::string version;            // as "17.0.15"
  int feature_version = 0;        // as 17
  std::string problem;            // why it cannot be used, and what to do; empty if it can
};

// The one in $JAVA_HOME, or else that of the first `java` in $PATH.
Jdk find_jdk();

}  // namespace heapstress::hotspot
