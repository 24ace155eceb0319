#include "suites/engine/groups.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "harness/base/errors.hpp"
#include "harness/base/text.hpp"
#include "suites/engine/properties.hpp"
#include "suites/engine/text.hpp"

namespace heapstress::suites {

namespace fs = std::filesystem;

Groups::Groups(const fs::path& root, const std::vector<fs::path>& files) : root_(root) {
  for (const fs::path& file : files) {
    for (const Property& property : parse_properties(read_text(file))) {
      Definition& definition = definitions_[property.name];
      const std::string place = fmt::format("{}:{}", file.string(), property.line);
      for (const std::string& word : property.words) add_item(word, place, definition);
    }
  }
}

void Groups::add_item(std::string_view word, const std::string& place, Definition& definition) const {
  Item item{.place = place, .excludes = word.starts_with('-')};
  if (item.excludes) word.remove_prefix(1);
  if (word.starts_with(':')) {
    item.name = word.substr(1);
    definition.subgroups.push_back(item);
  } else {
    item.name = word;
    item.path = plain_path(root_ / fs::path(word).relative_path());
    definition.excluded_by_path[item.path] |= item.excludes;
    definition.items.push_back(item);
  }
}

const Groups::Definition& Groups::find(const std::string& group, const std::string& place) const {
  if (const auto found = definitions_.find(group); found != definitions_.end()) return found->second;
  std::vector<std::string> names;
  names.reserve(definitions_.size());
  for (const auto& [name, definition] : definitions_) names.push_back(name);
  throw FileError(
      fmt::format("{}: no group '{}'{}", place, excerpt(group), suggestion(excerpt(group), names)));
}

void Groups::check(const Item& group, std::vector<std::string>& trail, Answers& checked) const {
  if (checked.contains(group.name)) return;
  if (std::ranges::find(trail, group.name) != trail.end()) {
    throw FileError(
        fmt::format("{}: groups form a cycle: {} -> {}", group.place, join(trail, " -> "), group.name));
  }
  if (trail.size() == kMaxGroupDepth) {
    throw FileError(fmt::format("{}: groups are nested more than {} deep", group.place, kMaxGroupDepth));
  }
  const Definition& definition = find(group.name, group.place);
  for (const Item& item : definition.items) {
    std::error_code ignored;
    if (!item.name.empty() && fs::exists(item.path, ignored) && is_within(item.path, root_)) continue;
    const bool names_variant = item.name.find('#') != std::string::npos;
    throw FileError(fmt::format("{}: group '{}' names '{}', {}", item.place, group.name, excerpt(item.name),
                                names_variant ? "but groups hold whole files, without #id"
                                              : "which is no file or folder of the suite"));
  }
  trail.push_back(group.name);
  for (const Item& subgroup : definition.subgroups) check(subgroup, trail, checked);
  trail.pop_back();
  checked[group.name] = true;
}

std::vector<fs::path> Groups::search_paths(const std::string& group) const {
  std::vector<std::string> trail;
  Answers reached;
  check({.name = group, .place = root_}, trail, reached);
  std::vector<fs::path> paths;
  for (const auto& [name, checked] : reached) {
    for (const Item& item : definitions_.at(name).items) {
      if (!item.excludes) paths.push_back(item.path);
    }
  }
  return paths;
}

bool Groups::contains(const std::string& group, const fs::path& file) const {
  Answers answers;
  return contains(group, file, answers);
}

// Remembering answers keeps the work linear when many groups share one.
bool Groups::contains(const std::string& group, const fs::path& file, Answers& answers) const {
  if (const auto known = answers.find(group); known != answers.end()) return known->second;
  const Definition& definition = definitions_.at(group);
  bool included = false, excluded = false;
  for (fs::path path = file; path.has_relative_path(); path = path.parent_path()) {
    const auto item = definition.excluded_by_path.find(path);
    if (item != definition.excluded_by_path.end()) (item->second ? excluded : included) = true;
  }
  for (const Item& subgroup : definition.subgroups) {
    if (contains(subgroup.name, file, answers)) (subgroup.excludes ? excluded : included) = true;
  }
  return answers[group] = included && !excluded;
}

}  // namespace heapstress::suites
