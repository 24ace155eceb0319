#pragma once

#include <filesystem>
#include <string>

#include "harness/supervise/descriptor.hpp"

namespace heapstress {

// Sole use of a result folder. Nothing in it is ever deleted: the results of an earlier run move to
// earlier/N/, where they are a result folder of their own, and other files stay where they are.
class FolderClaim {
 public:
  // An empty `out` makes a new folder under heapstress-out/. With `resuming`, earlier results stay in place.
  FolderClaim(const std::string& out, bool resuming);

  const std::filesystem::path& path() const { return path_; }

  static bool is_in_use(const std::filesystem::path& folder);

  // Leaves the folder as it was found, for a run that was refused before it had any result.
  void undo();

 private:
  void set_earlier_run_aside();

  std::filesystem::path path_;
  std::filesystem::path set_aside_;
  bool created_ = false;
  Descriptor lock_;
};

}  // namespace heapstress
