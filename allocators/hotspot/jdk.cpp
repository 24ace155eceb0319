#include "allocators/hotspot/jdk.hpp"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>
#include <zlib.h>

#include <boost/algorithm/string/replace.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <map>
#include <memory>
#include <span>
#include <sstream>

namespace heapstress::hotspot {
namespace {

namespace fs = std::filesystem;
using Settings = std::map<std::string, std::string>;

constexpr int kOldestFeatureVersion = 17;

std::string environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

bool is_program(const fs::path& path) { return access(path.c_str(), X_OK) == 0; }

fs::path java_in_path() {
  std::istringstream folders(environment_variable("PATH"));
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (auto java = fs::path(folder) / "java"; is_program(java)) return java;
  }
  return {};
}

// Reads both `NAME="value"` and `  name = value`.
Settings read_settings(std::istream&& lines) {
  Settings settings;
  for (std::string line; std::getline(lines, line);) {
    const size_t sign = line.find('=');
    if (sign == std::string::npos) continue;
    settings[boost::trim_copy(line.substr(0, sign))] =
        boost::trim_copy_if(line.substr(sign + 1), boost::is_any_of(" \""));
  }
  return settings;
}

Jdk jdk_by_release_file(const fs::path& home) {
  Settings release = read_settings(std::ifstream(home / "release"));
  Jdk jdk{.home = home, .version = release["JAVA_VERSION"]};
  const std::string& runtime = release["JAVA_RUNTIME_VERSION"];
  jdk.build = boost::trim_copy(release["IMPLEMENTOR"] + " " + (runtime.empty() ? jdk.version : runtime));
  return jdk;
}

Jdk jdk_by_asking(const fs::path& java) {
  const std::string command = fmt::format("'{}' -XshowSettings:properties -version 2>&1",
                                          boost::replace_all_copy(java.string(), "'", R"('\'')"));
  const std::unique_ptr<FILE, int (*)(FILE*)> answer(popen(command.c_str(), "re"), pclose);
  std::stringstream lines;
  for (int letter = 0; answer && (letter = std::fgetc(answer.get())) != EOF;)
    lines.put(static_cast<char>(letter));
  Settings properties = read_settings(std::move(lines));
  return {.home = properties["java.home"],
          .version = properties["java.version"],
          .build = properties["java.vendor"] + " " + properties["java.runtime.version"]};
}

// A link is followed. Only a wrapper script, or a JDK without a release file, has to be run.
Jdk jdk_of_launcher(const fs::path& java) {
  const Jdk jdk = jdk_by_release_file(fs::canonical(java).parent_path().parent_path());
  return jdk.version.empty() ? jdk_by_asking(java) : jdk;
}

std::string problem_with(const Jdk& jdk, const std::string& origin) {
  if (jdk.version.empty()) return origin + " does not say which JDK it belongs to";
  const std::string subject = origin + " leads to " + jdk.home.string();
  if (jdk.feature_version < kOldestFeatureVersion) {
    return subject + ", version " + jdk.version + ", which is too old";
  }
  if (access(jdk.library.c_str(), R_OK) != 0) return subject + ", which has no lib/server/libjvm.so";
  return "";
}

Jdk locate_jdk() {
  const fs::path java_home = environment_variable("JAVA_HOME");
  const fs::path java = java_home.empty() ? java_in_path() : java_home / "bin/java";
  if (java.empty()) return {.problem = "JAVA_HOME is not set, and there is no java in PATH"};
  Jdk jdk = java_home.empty() ? Jdk{} : jdk_by_release_file(fs::absolute(java_home));
  if (jdk.version.empty()) {
    if (!is_program(java))
      return {.problem = "JAVA_HOME is " + java_home.string() + ", which has no bin/java"};
    jdk = jdk_of_launcher(java);
  }
  jdk.library = jdk.home / "lib/server/libjvm.so";
  jdk.feature_version = std::atoi(jdk.version.c_str());
  jdk.problem = problem_with(jdk, java_home.empty() ? "the java in PATH" : "JAVA_HOME");
  return jdk;
}

std::string fingerprint_of(Elf* library) {
  const void* id = nullptr;
  if (const ssize_t length = dwelf_elf_gnu_build_id(library, &id); length > 0) {
    return fmt::format("build id {:02x}", fmt::join(std::span(static_cast<const uint8_t*>(id), length), ""));
  }
  size_t bytes = 0;
  const char* contents = elf_rawfile(library, &bytes);
  return fmt::format("CRC-32 {:08x}", crc32_z(0, reinterpret_cast<const Bytef*>(contents), bytes));
}

}  // namespace

Jdk find_jdk() {
  Jdk jdk = locate_jdk();
  if (!jdk.problem.empty()) {
    jdk.problem += "; install default-jdk-headless, or set JAVA_HOME to a JDK 17 or later";
  }
  return jdk;
}

std::string describe_library_build(const Jdk& jdk) {
  elf_version(EV_CURRENT);
  const int file = open(jdk.library.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return jdk.library;
  Elf* library = elf_begin(file, ELF_C_READ_MMAP, nullptr);
  const std::string fingerprint = fingerprint_of(library);
  elf_end(library);
  close(file);
  return fmt::format("{} ({})", fs::weakly_canonical(jdk.library).string(), fingerprint);
}

}  // namespace heapstress::hotspot
