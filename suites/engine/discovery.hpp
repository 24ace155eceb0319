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

// Finds the tests that targets name. Each file is read once, however many targets reach it.
class Discovery {
 public:
  // A target that is not a path from the working folder is looked for in `bundled_suites`.
  Discovery(std::filesystem::path bundled_suites, Warnings& warnings);

  // Takes a folder, "file", "file#id" or "suite:group". Throws a FileError if there is no such thing.
  void add_target(const std::string& target);

  // Ordered by file, then as written. Ids that two suites share get their suite's name in front.
  std::vector<TestDescription> tests() const;
  std::set<std::string> declared_keys() const;
  // Why no suite seen so far has a test with this id, or "" if one has.
  std::string explain_missing(const std::string& id);

 private:
  using FileFilter = std::function<bool(const std::filesystem::path&)>;
  struct Walk {
    const FileFilter& accepts;
    std::vector<std::filesystem::path> real_ancestors;
    std::map<std::string, size_t> visits;
  };

  std::optional<std::filesystem::path> locate(const std::string& name) const;
  Suite& suite_of(const std::filesystem::path& path);
  Suite& suite_at(const std::filesystem::path& root);
  const std::vector<TestDescription>& descriptions_in(const std::filesystem::path& file, Suite& suite);

  void add_file(const std::filesystem::path& file, const std::optional<std::string>& variant);
  void add_group(const std::filesystem::path& folder, const std::string& group);
  void add_below(const std::filesystem::path& path, Suite& suite, const FileFilter& accepts);
  void visit(const std::filesystem::directory_entry& entry, Suite& suite, Walk& walk);
  void visit_folder(const std::filesystem::path& folder, Suite& suite, Walk& walk);

  std::filesystem::path bundled_suites_;
  Warnings& warnings_;
  std::map<std::string, Suite> suites_;
  std::map<std::string, std::vector<TestDescription>> files_;
  std::set<const TestDescription*> chosen_;
};

}  // namespace heapstress::suites
