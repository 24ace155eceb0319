#pragma once

#include <filesystem>
#include <string>

namespace heapstress::hotspot {

struct Jdk {
  std::filesystem::path home;
  std::filesystem::path library;  // libjvm.so
  std::string version;            // as "17.0.15"
  std::string build;              // as "Debian 17.0.15+6-Debian-1deb12u1"
  int feature_version = 0;        // as 17
  std::string problem;            // why it cannot be used, and what to do; empty if it can
};

// The one in $JAVA_HOME, or else that of the first `java` in $PATH.
Jdk find_jdk();

// The path of its libjvm.so with the build id, or with a checksum if it was linked without one.
std::string describe_library_build(const Jdk& jdk);

}  // namespace heapstress::hotspot
