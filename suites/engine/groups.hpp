#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace heapstress::suites {

constexpr size_t kMaxGroupDepth = 200;

// The group files of one suite. A file is in a group if an item includes it and no item excludes it.
class Groups {
 public:
  Groups(const std::filesystem::path& root, const std::vector<std::filesystem::path>& files);

  // The files and folders that may hold members. Throws a FileError if this group, or one that it names, is
  // unknown, has a bad item, or is part of a cycle.
  std::vector<std::filesystem::path> search_paths(const std::string& group) const;
  // Only for a group that search_paths accepted.
  bool contains(const std::string& group, const std::filesystem::path& file) const;

 private:
  struct Item {
    std::string name;            // of a group, or a path as written
    std::string place;           // "file:line"
    std::filesystem::path path;  // empty for a group
    bool excludes = false;
  };
  struct Definition {
    std::vector<Item> items;
    std::vector<Item> subgroups;
    std::map<std::string, bool> excluded_by_path;
  };
  using Answers = std::map<std::string, bool>;

  void add_item(std::string_view word, const std::string& place, Definition& definition) const;
  const Definition& find(const std::string& group, const std::string& place) const;
  void check(const Item& group, std::vector<std::string>& trail, Answers& checked) const;
  bool contains(const std::string& group, const std::filesystem::path& file, Answers& answers) const;

  std::filesystem::path root_;
  std::map<std::string, Definition> definitions_;
};

}  // namespace heapstress::suites
