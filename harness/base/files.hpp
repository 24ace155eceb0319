#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace heapstress {

// Both throw a FileError that names the file and the cause.
std::string read_file(const std::filesystem::path& path);
// Replaces the file in one step, so that a kill or a full disk leaves the old contents.
void write_file(const std::filesystem::path& path, std::string_view contents);

// Whether `path` is `folder` or lies below it, by their spelling alone.
bool is_within(const std::filesystem::path& path, const std::filesystem::path& folder);
// Absolute, with no dot, dot-dot or final slash.
std::filesystem::path plain_path(const std::filesystem::path& path);
// As a shell finds it in `search_path`, which has the form of PATH. Empty if it is in none of those folders.
std::filesystem::path find_program(const std::string& name, const std::string& search_path);

// A new folder, which goes with this object.
class ScratchFolder {
 public:
  explicit ScratchFolder(const std::filesystem::path& parent = std::filesystem::temp_directory_path());
  ~ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

// Where the parts of heapstress are, found from the running program. A build folder has the same layout.
namespace installation {

std::string_view version();
std::filesystem::path prefix();
std::filesystem::path worker_folder();
std::filesystem::path plugin_folder();
std::filesystem::path data_folder();

}  // namespace installation

}  // namespace heapstress
