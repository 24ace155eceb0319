#include <fmt/format.h>

#include <algorithm>

#include "harness/base/errors.hpp"
#include "harness/base/text.hpp"
#include "suites/engine/discovery.hpp"
#include "suites/engine/text.hpp"

namespace heapstress::suites {
namespace {

namespace fs = std::filesystem;

// Also those that only Java needs, which are accepted and have no effect.
constexpr std::string_view kPropertyNames =
    "keys groups requires.properties exclusiveAccess.dirs timeout.default.seconds maxOutputSize checkBugId "
    "requiredVersion defaultExecMode othervm.dirs modules allowSmartActionArgs lib.dirs lib.build "
    "external.lib.roots TestNG.dirs JUnit.dirs bootclasspath.dirs enablePreview useNewOptions "
    "useNewPatchModule";

bool is_file(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

bool parse_switch(const std::string& value, const std::string& what) {
  if (lower_case(value) == "true" || lower_case(value) == "false") return lower_case(value) == "true";
  throw UsageError(fmt::format("{}: '{}' is neither true nor false", what, excerpt(value)));
}

// Throws a UsageError for a bad value.
void apply_property(const Property& property, const fs::path& folder, FolderSettings& settings) {
  const std::string& name = property.name;
  const std::string value = join(property.words);
  if (name == "timeout.default.seconds") settings.timeout_seconds = parse_count(value, name);
  if (name == "maxOutputSize") settings.max_output_bytes = parse_size_bytes(value, name);
  if (name == "checkBugId") settings.checks_bug_ids = parse_switch(value, name);
  for (const std::string& word : property.words) {
    if (name == "keys") settings.keys.insert(keyword_form(word));
    if (name == "requires.properties") settings.requirement_names.insert(word);
    const fs::path& base = word.starts_with('/') ? settings.root : folder;
    const auto named_folder = [&] { return plain_path(base / fs::path(word).relative_path()); };
    if (name == "exclusiveAccess.dirs") settings.exclusive_folders.push_back(named_folder());
    if (name == "TestNG.dirs" || name == "JUnit.dirs") settings.framework_folders.push_back(named_folder());
  }
}

// A name in square brackets is optional.
std::vector<fs::path> group_files_in(const Property& property, const fs::path& root) {
  std::vector<fs::path> files;
  for (const std::string& word : property.words) {
    const bool is_optional = word.starts_with('[') && word.ends_with(']');
    const fs::path file = root / (is_optional ? word.substr(1, word.size() - 2) : word);
    if (!is_optional || is_file(file)) files.push_back(file);
  }
  return files;
}

}  // namespace

Suite::Suite(const fs::path& root, Warnings& warnings) : root_(root), warnings_(warnings) {
  const bool has_root_file = is_file(root / "TEST.ROOT");
  FolderSettings settings{.root = root, .checks_keys = has_root_file, .checks_bug_ids = has_root_file};
  if (has_root_file) read_settings(root / "TEST.ROOT", settings);
  if (is_file(root / "TEST.properties")) read_settings(root / "TEST.properties", settings);
  settings_[root] = std::make_shared<FolderSettings>(std::move(settings));
}

std::optional<fs::path> Suite::find_root(fs::path folder) {
  while (!is_file(folder / "TEST.ROOT")) {
    if (!folder.has_relative_path()) return std::nullopt;
    folder = folder.parent_path();
  }
  return folder;
}

std::shared_ptr<const FolderSettings> Suite::settings_of(const fs::path& folder) {
  if (const auto known = settings_.find(folder); known != settings_.end()) return known->second;
  std::shared_ptr<const FolderSettings> settings = settings_of(folder.parent_path());
  if (is_file(folder / "TEST.properties")) {
    const auto own = std::make_shared<FolderSettings>(*settings);
    read_settings(folder / "TEST.properties", *own);
    settings = own;
  }
  return settings_[folder] = settings;
}

std::set<std::string> Suite::declared_keys() const {
  std::set<std::string> keys;
  for (const auto& [folder, settings] : settings_) keys.insert(settings->keys.begin(), settings->keys.end());
  return keys;
}

void Suite::read_settings(const fs::path& file, FolderSettings& settings) {
  static const std::vector<std::string> known = split_words(kPropertyNames);
  for (const Property& property : parse_properties(read_text(file))) {
    const std::string place = fmt::format("{}:{}", file.string(), property.line);
    try {
      apply_property(property, file.parent_path(), settings);
    } catch (const UsageError& fault) {
      throw FileError(fmt::format("{}: {}", place, fault.what()));
    }
    if (property.name == "groups" && file.filename() == "TEST.ROOT") {
      group_files_ = group_files_in(property, root_);
    }
    if (std::ranges::find(known, property.name) == known.end() &&
        !property.name.starts_with("requires.extra")) {
      const std::string name = excerpt(property.name);
      warnings_.push_back(
          fmt::format("{}: unknown property '{}'{}", place, name, suggestion(lower_case(name), known)));
    }
  }
}

}  // namespace heapstress::suites
