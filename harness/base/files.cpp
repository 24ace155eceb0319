#include "harness/base/files.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cstring>
#include <fstream>
#include <sstream>

#include "harness/base/errors.hpp"

namespace heapstress {

std::string read_file(const std::filesystem::path& path) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) {
    throw FileError(fmt::format("cannot read {}: it is a folder", path.string()));
  }
  const std::ifstream file(path, std::ios::binary);
  if (!file) throw FileError(fmt::format("cannot read {}: {}", path.string(), std::strerror(errno)));
  std::ostringstream contents;
  contents << file.rdbuf();
  return std::move(contents).str();
}

void write_file(const std::filesystem::path& path, std::string_view contents) {
  const std::string draft = fmt::format("{}.{}.tmp", path.string(), gettid());
  std::ofstream file(draft, std::ios::binary);
  file << contents;
  file.close();
  if (!file || std::rename(draft.c_str(), path.c_str()) != 0) {
    const std::string cause = std::strerror(errno);
    unlink(draft.c_str());
    throw FileError(fmt::format("cannot write {}: {}", path.string(), cause));
  }
}

}  // namespace heapstress
