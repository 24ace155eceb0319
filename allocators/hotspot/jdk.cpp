#include "allocators/hotspot/jdk.hpp"

#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <sstream>

namespace heapstress::hotspot {
namespace {

constexpr int kOldestFeatureVersion = 17;

std::string environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::filesystem::path home_of_java_in_path() {
  std::istringstream folders(environment_variable("PATH"));
  for (std::string folder; std::getline(folders, folder, ':');) {
    const auto java = std::filesystem::path(folder) / "java";
    if (access(java.c_str(), X_OK) == 0) return std::filesystem::canonical(java).parent_path().parent_path();
  }
  return {};
}

std::string version_in_release_file(const std::filesystem::path& home) {
  constexpr std::string_view kKey = "JAVA_VERSION=\"";
  std::ifstream release(home / "release");
  for (std::string line; std::getline(release, line);) {
    if (line.starts_with(kKey)) return line.substr(kKey.size(), line.find('"', kKey.size()) - kKey.size());
  }
  return "";
}

std::string problem_with(const Jdk& jdk, const std::string& origin) {
  if (jdk.home.empty()) return "JAVA_HOME is not set, and there is no java in PATH";
  const std::string subject = origin + " leads to " + jdk.home.string();
  if (jdk.version.empty()) return subject + ", which has no JDK's release file";
  if (jdk.feature_version < kOldestFeatureVersion) return subject + ", which is version " + jdk.version;
  if (access(jdk.library.c_str(), R_OK) != 0) return subject + ", which has no lib/server/libjvm.so";
  return "";
}

}  // namespace

Jdk find_jdk() {
  const std::string java_home = environment_variable("JAVA_HOME");
  Jdk jdk{.home = java_home.empty() ? home_of_java_in_path() : std::filesystem::path(java_home)};
  jdk.library = jdk.home / "lib/server/libjvm.so";
  jdk.version = version_in_release_file(jdk.home);
  jdk.feature_version = std::atoi(jdk.version.c_str());
  jdk.problem = problem_with(jdk, java_home.empty() ? "the java in PATH" : "JAVA_HOME");
  if (!jdk.problem.empty()) {
    jdk.problem += "; install default-jdk-headless, or set JAVA_HOME to a JDK 17 or later";
  }
  return jdk;
}

}  // namespace heapstress::hotspot
