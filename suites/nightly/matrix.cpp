#include "suites/nightly/matrix.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "harness/base/errors.hpp"
#include "harness/base/text.hpp"
#include "harness/model/model_json.hpp"
#include "suites/engine/text.hpp"

namespace heapstress {
namespace {

constexpr int kMatrixFormat = 1;

void expect_object_with(const Json& json, const char* what, const Arguments& keys) {
  if (!json.is_object()) throw FileError(fmt::format("{} must be an object", what));
  for (auto item = json.begin(); item != json.end(); ++item) {
    if (std::ranges::count(keys, item.key()) != 0) continue;
    const std::string hint = suggestion(item.key(), keys);
    throw FileError(fmt::format("unknown key '{}'{}", item.key(),
                                hint.empty() ? "; the keys are " + join(keys, ", ") : hint));
  }
}

Json list_at(const Json& object, const char* key) {
  if (!object.contains(key)) return Json::array();
  if (!object[key].is_array() || object[key].empty()) {
    throw FileError(fmt::format("'{}' must be a list of one or more", key));
  }
  return object[key];
}

std::string text_of(const Json& json, const char* what) {
  if (!json.is_string())
    throw FileError(fmt::format("{} must be a string, not {}", what, excerpt(json_text(json))));
  return std::string(trim(json.get_ref<const std::string&>()));
}

Arguments split_flag_set(const std::string& text) {
  Arguments flags = split_words(text);
  for (const std::string& flag : flags) {
    if (!flag.starts_with("-X"))
      throw UsageError(fmt::format("'{}' in a set of flags does not start with -X", flag));
  }
  return flags;
}

std::vector<Variables> variable_sets_in(const Json& object) {
  std::vector<Variables> sets;
  for (const Json& set : list_at(object, "env")) {
    Variables& variables = sets.emplace_back();
    if (set.is_object()) {
      for (const auto& item : set.items()) {
        variables[item.key()] =
            item.value().is_number() ? item.value().dump() : text_of(item.value(), "a variable's value");
      }
      continue;
    }
    for (const std::string& entry :
         set.is_array() ? set.get<Arguments>() : split_words(text_of(set, "a set of variables"))) {
      const size_t equals = entry.find('=');
      if (equals == 0 || equals == std::string::npos)
        throw FileError(fmt::format("'{}' is not NAME=VALUE", excerpt(entry)));
      variables[entry.substr(0, equals)] = entry.substr(equals + 1);
    }
  }
  return sets;
}

FlagSets flag_sets_in(const Json& object) {
  FlagSets sets;
  for (const Json& set : list_at(object, "flags")) {
    std::string line;
    for (const Json& words : set.is_array() ? set : Json::array({set}))
      line += text_of(words, "a flag") + " ";
    sets.push_back(split_flag_set(line));
  }
  return sets;
}

// A name that is no file beside the matrix stays as it is: it may be a bundled one.
std::string beside(const std::filesystem::path& folder, const std::string& name) {
  const std::string file = name.substr(0, name.find_first_of("#:"));
  const bool is_path = file.find('/') != std::string::npos || std::filesystem::exists(folder / file);
  return is_path && !file.empty() ? (folder / name).string() : name;
}

MatrixAllocator allocator_in(const Json& entry, const std::filesystem::path& folder) {
  MatrixAllocator allocator;
  if (entry.is_object()) {
    expect_object_with(entry, "an allocator", {"name", "flags", "env"});
    allocator = {text_of(entry.value("name", Json()), "an allocator's name"), flag_sets_in(entry),
                 variable_sets_in(entry)};
  } else {
    allocator.name = text_of(entry, "an allocator");
  }
  if (allocator.name.empty()) throw FileError("an allocator's name is empty");
  if (allocator.name.find_first_of("/.") != std::string::npos) allocator.name = folder / allocator.name;
  return allocator;
}

Matrix decode_matrix(const Json& json, const std::filesystem::path& folder) {
  expect_object_with(json, "the matrix", {"format", "targets", "allocators", "flags", "env"});
  if (json.contains("format") && json["format"] != kMatrixFormat) {
    throw FileError(
        fmt::format("its format is {}, and this version reads {}", json_text(json["format"]), kMatrixFormat));
  }
  Matrix matrix{.flag_sets = flag_sets_in(json), .variable_sets = variable_sets_in(json)};
  for (const Json& target : list_at(json, "targets"))
    matrix.targets.push_back(beside(folder, text_of(target, "a target")));
  for (const Json& entry : list_at(json, "allocators"))
    matrix.allocators.push_back(allocator_in(entry, folder));
  return matrix;
}

Matrix read_matrix_file(const std::filesystem::path& file) {
  const std::string text = suites::read_text(file);
  try {
    return decode_matrix(parse_json(text), std::filesystem::absolute(file).parent_path());
  } catch (const std::exception& error) {
    throw FileError(fmt::format("cannot use the matrix {}: {}", file.string(), error.what()));
  }
}

}  // namespace

Matrix matrix_of(const Options& options) {
  Matrix matrix = options.matrix_file.empty() ? Matrix{} : read_matrix_file(options.matrix_file);
  if (!options.operands.empty()) matrix.targets = options.operands;
  if (!options.allocators.empty()) matrix.allocators.clear();
  for (const std::string& name : options.allocators) matrix.allocators.push_back({name});
  if (!options.flag_sets.empty()) matrix.flag_sets.clear();
  for (const std::string& text : options.flag_sets) matrix.flag_sets.push_back(split_flag_set(text));
  return matrix;
}

}  // namespace heapstress
