#include "suites/engine/discovery.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "harness/base/errors.hpp"
#include "harness/base/text.hpp"
#include "harness/model/run_result.hpp"
#include "suites/engine/description.hpp"
#include "suites/engine/text.hpp"

namespace heapstress::suites {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxGroupDepth = 200;

// The group files of one suite. A file is in a group if an item includes it and no item excludes it.
class Groups {
 public:
  Groups(const fs::path& root, const std::vector<fs::path>& files) : root_(root) {
    for (const fs::path& file : files) {
      for (const Property& property : parse_properties(read_text(file))) {
        Definition& definition = definitions_[property.name];
        const std::string place = fmt::format("{}:{}", file.string(), property.line);
        for (const std::string& word : property.words) add_item(word, place, definition);
      }
    }
  }

  // The files and folders that may hold members. Throws a FileError if this group, or one that it names, is
  // unknown, has a bad item, or is part of a cycle.
  std::vector<fs::path> search_paths(const std::string& group) const {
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

  // Only for a group that search_paths accepted.
  bool contains(const std::string& group, const fs::path& file) const {
    Answers answers;
    return contains(group, file, answers);
  }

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

  void add_item(std::string_view word, const std::string& place, Definition& definition) const {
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

  const Definition& find(const std::string& group, const std::string& place) const {
    if (const auto found = definitions_.find(group); found != definitions_.end()) return found->second;
    throw FileError(fmt::format("{}: no group '{}'{}", place, excerpt(group),
                                suggestion(excerpt(group), keys_of(definitions_))));
  }

  void check(const Item& group, std::vector<std::string>& trail, Answers& checked) const {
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

  // Remembering answers keeps the work linear when many groups share one.
  bool contains(const std::string& group, const fs::path& file, Answers& answers) const {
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

  std::filesystem::path root_;
  std::map<std::string, Definition> definitions_;
};

// Links that fan out can name one folder exponentially often without forming a loop.
constexpr size_t kMaxPathsToOneFolder = 100;

// Version control, and what earlier runs made. Tests may lie beside a result.
bool is_foreign_folder(const fs::path& folder) {
  const std::string name = folder.filename();
  return name == ".git" || name == ".hg" || name == ".svn" || name == "heapstress-out" || name == "JTwork" ||
         name == "JTreport" || (name == "cases" && holds_a_result(folder.parent_path()));
}

std::vector<std::string> names_in(const fs::path& folder) {
  std::error_code ignored;
  std::vector<std::string> names;
  for (const auto& entry : fs::directory_iterator(folder, ignored)) names.push_back(entry.path().filename());
  return names;
}

std::string variants_of(const std::vector<TestDescription>& tests) {
  return excerpt(join(names_from(tests, &TestDescription::variant), ", "));
}

void separate_shared_ids(std::vector<TestDescription>& tests) {
  const auto prefix_where_shared = [&](const std::function<fs::path(const fs::path& root)>& prefix) {
    std::map<std::string, size_t> uses;
    for (const TestDescription& test : tests) ++uses[test.id];
    for (TestDescription& test : tests) {
      if (uses[test.id] > 1) test.id = prefix(test.settings->root) / test.id;
    }
  };
  prefix_where_shared([](const fs::path& root) { return root.filename(); });
  prefix_where_shared([](const fs::path& root) { return root.parent_path().relative_path(); });
}

}  // namespace

Discovery::Discovery(fs::path bundled_suites, Warnings& warnings)
    : bundled_suites_(std::move(bundled_suites)), warnings_(warnings) {}

void Discovery::add_target(const std::string& target) try {
  // The whole target is tried first, as names of files may hold '#' and ':'.
  if (const auto path = target.empty() ? std::nullopt : locate(target)) {
    if (!fs::is_directory(*path)) return add_file(*path, std::nullopt);
    return add_below(*path, suite_of(*path), [](const fs::path&) { return true; });
  }
  const size_t mark = target.find_last_of("#:");
  if (const auto path = mark == std::string::npos ? std::nullopt : locate(target.substr(0, mark))) {
    const std::string name = target.substr(mark + 1);
    return target[mark] == ':' ? add_group(*path, name) : add_file(*path, name);
  }
  throw FileError(fmt::format("'{}' is no test, folder or bundled suite{}", target,
                              suggestion(target.substr(0, mark), names_in(bundled_suites_))));
} catch (const fs::filesystem_error& fault) {
  throw FileError(fmt::format("cannot read {}: {}", fault.path1().string(), fault.code().message()));
}

std::optional<fs::path> Discovery::locate(const std::string& name) const {
  for (const fs::path& candidate : {plain_path(name), plain_path(bundled_suites_ / name)}) {
    if (!fs::exists(candidate)) continue;
    // A link from outside into a suite must not cut the tests off from their TEST.ROOT.
    const fs::path real = fs::canonical(candidate);
    return !Suite::find_root(candidate) && Suite::find_root(real) ? real : candidate;
  }
  return std::nullopt;
}

Suite& Discovery::suite_of(const fs::path& path) {
  const fs::path folder = fs::is_directory(path) ? path : path.parent_path();
  return suite_at(Suite::find_root(folder).value_or(folder));
}

Suite& Discovery::suite_at(const fs::path& root) {
  return suites_.try_emplace(root, root, warnings_).first->second;
}

const std::vector<TestDescription>& Discovery::descriptions_in(const fs::path& file, Suite& suite) {
  const auto [entry, is_new] = files_.try_emplace(file);
  if (is_new) entry->second = read_descriptions(file, suite.settings_of(file.parent_path()), warnings_);
  return entry->second;
}

void Discovery::add_file(const fs::path& file, const std::optional<std::string>& variant) {
  if (!has_test_extension(file) || !fs::is_regular_file(file)) {
    throw FileError(fmt::format("{} is not a .cpp, .test, .sh or Java file", file.string()));
  }
  const std::vector<TestDescription>& all = descriptions_in(file, suite_of(file));
  if (all.empty()) throw FileError(fmt::format("{} has no comment that starts with @test", file.string()));
  bool found = false;
  for (const TestDescription& test : all) {
    if (variant && test.variant != *variant) continue;
    chosen_.insert(&test);
    found = true;
  }
  if (!found) {
    throw FileError(
        fmt::format("{} has no test '{}'; it has {}", file.string(), variant.value_or(""), variants_of(all)));
  }
}

void Discovery::add_group(const fs::path& folder, const std::string& group) {
  Suite& suite = suite_of(folder);
  const Groups groups(suite.root(), suite.group_files());
  for (const fs::path& path : groups.search_paths(group)) {
    add_below(path, suite, [&](const fs::path& file) { return groups.contains(group, file); });
  }
}

void Discovery::add_below(const fs::path& path, Suite& suite, const FileFilter& accepts) {
  Walk walk{accepts};
  if (fs::is_directory(path)) return visit_folder(path, suite, walk);
  visit(fs::directory_entry(path), suite, walk);
}

void Discovery::visit(const fs::directory_entry& entry, Suite& suite, Walk& walk) {
  const fs::path& path = entry.path();
  if (entry.is_directory()) {
    if (is_foreign_folder(path)) return;
    return visit_folder(path, fs::exists(path / "TEST.ROOT") ? suite_at(path) : suite, walk);
  }
  // Editors keep locks and backups in hidden files, and reading a pipe could wait for ever.
  if (!has_test_extension(path) || path.filename().native().starts_with('.') || entry.is_other()) return;
  if (!walk.accepts(path)) return;
  for (const TestDescription& test : descriptions_in(path, suite)) chosen_.insert(&test);
}

void Discovery::visit_folder(const fs::path& folder, Suite& suite, Walk& walk) {
  const fs::path real = fs::canonical(folder);
  if (std::ranges::any_of(walk.real_ancestors,
                          [&](const fs::path& above) { return is_within(above, real); })) {
    throw FileError(
        fmt::format("{} is a symbolic-link loop: it leads back to {}", folder.string(), real.string()));
  }
  if (++walk.visits[real] > kMaxPathsToOneFolder) {
    throw FileError(
        fmt::format("symbolic links lead to {} in more than {} ways", real.string(), kMaxPathsToOneFolder));
  }
  walk.real_ancestors.push_back(real);
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) visit(entry, suite, walk);
  walk.real_ancestors.pop_back();
}

std::vector<TestDescription> Discovery::tests() const {
  std::vector<TestDescription> found;
  for (const auto& [file, descriptions] : files_) {
    for (const TestDescription& test : descriptions) {
      if (chosen_.contains(&test)) found.push_back(test);
    }
  }
  separate_shared_ids(found);
  return found;
}

std::set<std::string> Discovery::declared_keys() const {
  std::set<std::string> keys;
  for (const auto& [root, suite] : suites_) keys.merge(suite.declared_keys());
  return keys;
}

std::string Discovery::explain_missing(const std::string& id) {
  std::string cause = "there is no such test";
  for (auto& [root, suite] : suites_) {
    const fs::path file = plain_path(suite.root() / id.substr(0, id.rfind('#')));
    std::error_code ignored;
    if (fs::is_directory(file, ignored)) cause = "it is a folder, and lines name single tests";
    if (!is_within(file, root) || !has_test_extension(file) || !fs::is_regular_file(file, ignored)) continue;
    const std::vector<TestDescription>& all = descriptions_in(file, suite);
    if (std::ranges::any_of(all, [&](const TestDescription& test) { return test.id == id; })) return "";
    if (all.size() == 1) cause = "that test's id is " + all.front().id;
    if (all.size() > 1) cause = "that file's tests need #id, which is one of " + variants_of(all);
  }
  return cause;
}

}  // namespace heapstress::suites
