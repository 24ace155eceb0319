#pragma once

#include <map>

#include "suites/engine/description.hpp"
#include "suites/engine/text.hpp"

namespace heapstress::suites {

// A root folder with its TEST.ROOT, if it has one, and the TEST.properties files below. Faults in those
// throw FileError.
class Suite {
 public:
  Suite(const std::filesystem::path& root, Warnings& warnings);

  // The nearest folder with a TEST.ROOT, from `folder` upwards.
  static std::optional<std::filesystem::path> find_root(std::filesystem::path folder);

  const std::filesystem::path& root() const { return root_; }
  const std::vector<std::filesystem::path>& group_files() const { return group_files_; }
  // For the root or a folder below it.
  std::shared_ptr<const FolderSettings> settings_of(const std::filesystem::path& folder);
  // The keys declared for any folder seen so far.
  std::set<std::string> declared_keys() const;

 private:
  void read_settings(const std::filesystem::path& file, FolderSettings& settings);

  std::filesystem::path root_;
  Warnings& warnings_;
  std::vector<std::filesystem::path> group_files_;
  std::map<std::string, std::shared_ptr<const FolderSettings>> settings_;
};

}  // namespace heapstress::suites
