#pragma once

#include <filesystem>
#include <mutex>
#include <string>

#include "harness/model/case_result.hpp"
#include "harness/supervise/descriptor.hpp"

namespace heapstress {

// Sole use of a result folder. Nothing in it is ever deleted: the results of an earlier run move to
// earlier/N/, where they are a result folder of their own, and other files stay where they are.
class ResultFolder {
 public:
  // An empty `out` makes a new folder under heapstress-out/. With `resuming`, earlier results stay in place.
  ResultFolder(const std::string& out, bool resuming);

  const std::filesystem::path& path() const { return path_; }

  std::filesystem::path shortest_spelling() const;  // for the user, from the working folder

  // A new empty folder, with a safe name made from the id. Any thread may call.
  std::filesystem::path make_case_folder(const std::string& case_id);
  void make_paths_relative(CaseResult& result) const;

  static bool can_make_default();  // under heapstress-out/
  static bool is_in_use(const std::filesystem::path& folder);

  // Leaves the folder as it was found, for a run that was refused before it had any result.
  void undo();

 private:
  void set_earlier_run_aside();

  std::filesystem::path path_;
  std::filesystem::path set_aside_;
  bool created_ = false;
  Descriptor lock_;
  std::mutex naming_;
  std::map<std::string, uint64_t> case_folder_uses_;
};

}  // namespace heapstress
