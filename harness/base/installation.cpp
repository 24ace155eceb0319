#include "harness/base/installation.hpp"

namespace heapstress::installation {

std::string_view version() { return HEAPSTRESS_VERSION; }

std::filesystem::path prefix() {
  const auto folder = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  return folder.filename() == HEAPSTRESS_BIN_DIR ? folder.parent_path() : folder.parent_path().parent_path();
}

std::filesystem::path worker_folder() { return prefix() / HEAPSTRESS_WORKER_DIR; }
std::filesystem::path plugin_folder() { return prefix() / HEAPSTRESS_PLUGIN_DIR; }
std::filesystem::path data_folder() { return prefix() / HEAPSTRESS_DATA_DIR; }

}  // namespace heapstress::installation
