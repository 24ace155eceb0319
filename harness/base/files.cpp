#include "harness/base/files.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cstring>
#include <fstream>
#include <sstream>

#include "harness/base/errors.hpp"
#include "harness/base/text.hpp"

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

bool is_within(const std::filesystem::path& path, const std::filesystem::path& folder) {
  const std::string& inner = path.native();
  const std::string& outer = folder.native();
  return inner.starts_with(outer) &&
         (inner.size() == outer.size() || outer.ends_with('/') || inner[outer.size()] == '/');
}

std::filesystem::path plain_path(const std::filesystem::path& path) {
  const auto normal = (std::filesystem::current_path() / path).lexically_normal();
  return normal.has_filename() ? normal : normal.parent_path();
}

std::filesystem::path find_program(const std::string& name, const std::string& search_path) {
  for (const std::string_view folder : split(search_path, ':')) {
    auto program = std::filesystem::path(folder) / name;
    if (access(program.c_str(), X_OK) == 0 && is_regular_file(program)) return absolute(program);
  }
  return {};
}

ScratchFolder::ScratchFolder(const std::filesystem::path& parent) {
  std::string name = std::filesystem::absolute(parent) / "heapstress-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) {
    throw FileError(fmt::format("cannot make a folder in {}: {}", parent.string(), std::strerror(errno)));
  }
  path_ = name;
}

ScratchFolder::~ScratchFolder() {
  std::error_code left_behind;
  std::filesystem::remove_all(path_, left_behind);
}

namespace installation {

std::string_view version() { return HEAPSTRESS_VERSION; }

std::filesystem::path prefix() {
  const auto folder = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  return folder.filename() == HEAPSTRESS_BIN_DIR ? folder.parent_path() : folder.parent_path().parent_path();
}

std::filesystem::path worker_folder() { return prefix() / HEAPSTRESS_WORKER_DIR; }
std::filesystem::path plugin_folder() { return prefix() / HEAPSTRESS_PLUGIN_DIR; }
std::filesystem::path data_folder() { return prefix() / HEAPSTRESS_DATA_DIR; }

}  // namespace installation

}  // namespace heapstress
