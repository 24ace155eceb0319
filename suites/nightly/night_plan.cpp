#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "harness/base/errors.hpp"
#include "harness/base/text.hpp"
#include "harness/campaign/allocator.hpp"
#include "harness/campaign/options.hpp"
#include "harness/model/model_json.hpp"
#include "suites/engine/text.hpp"
#include "suites/nightly/night.hpp"
#include "suites/runner/test_runner.hpp"

namespace heapstress {
namespace {

using FlagSets = std::vector<Arguments>;
using Variables = std::map<std::string, std::string>;

struct MatrixAllocator {
  std::string name;                      // as -a takes it, or "all"; empty lets the flags choose
  FlagSets flag_sets;                    // if there are any, they take the place of the matrix's
  std::vector<Variables> variable_sets;  // likewise
};

// A night runs every target on every allocator with every set of flags and every set of variables.
struct Matrix {
  Arguments targets;
  std::vector<MatrixAllocator> allocators;
  FlagSets flag_sets;
  std::vector<Variables> variable_sets;
};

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

// That of --matrix, with the lists that options give in place of its own. Throws a FileError that names the
// file and the cause.
Matrix matrix_of(const Options& options) {
  Matrix matrix = options.matrix_file.empty() ? Matrix{} : read_matrix_file(options.matrix_file);
  if (!options.operands.empty()) matrix.targets = options.operands;
  if (!options.allocators.empty()) matrix.allocators.clear();
  for (const std::string& name : options.allocators) matrix.allocators.push_back({name});
  if (!options.flag_sets.empty()) matrix.flag_sets.clear();
  for (const std::string& text : options.flag_sets) matrix.flag_sets.push_back(split_flag_set(text));
  return matrix;
}

constexpr const char* kEveryStressor = "stressors";

// Each set with each of the values that --env gave a name.
std::vector<Variables> variable_sets_of(std::vector<Variables> sets, const Options& options) {
  if (sets.empty()) sets.emplace_back();
  for (const auto& [name, values] : options.variable_values) {
    for (const Variables& set : std::exchange(sets, {})) {
      for (const std::string& value : values) sets.emplace_back(set)[name] = value;
    }
  }
  return sets;
}

void add_variants(const std::string& name, const MatrixAllocator& allocator, const Matrix& matrix,
                  const Options& options, std::vector<Variant>& variants) {
  CaseSpec common = options.common;
  FlagSets flag_sets = allocator.flag_sets.empty() ? matrix.flag_sets : allocator.flag_sets;
  if (!name.empty() && find_allocator(name).is_malloc) {
    common.kind = CaseKind::kMalloc;
    common.modes = {};
    common.flags.clear();
    flag_sets.clear();
  } else {
    common.options.clear();
  }
  for (const Arguments& flags : flag_sets.empty() ? FlagSets(1) : flag_sets) {
    for (const Variables& variables : variable_sets_of(
             allocator.variable_sets.empty() ? matrix.variable_sets : allocator.variable_sets, options)) {
      CaseSpec spec = common;
      spec.flags.insert(spec.flags.end(), flags.begin(), flags.end());
      for (const auto& [variable, value] : variables) spec.environment[variable] = value;
      variants.push_back({with_allocator(spec, name)});
    }
  }
}

// A new JVM under the same plugin is another build.
std::string build_id_of(const CaseSpec& spec, double longest_seconds) {
  std::string parts;
  for (const auto& [part, build] : try_allocator(spec, longest_seconds)) parts += build;
  const std::string& build_id = find_allocator(spec.allocator).build_id;
  return parts.empty() ? build_id : digest_of(build_id + parts);
}

std::vector<Variant> variants_of(const Matrix& matrix, const Options& options) {
  std::vector<Variant> variants;
  if (matrix.allocators.empty()) add_variants("", {}, matrix, options, variants);
  for (const MatrixAllocator& allocator : matrix.allocators) {
    for (const std::string& name : allocator_names({allocator.name}))
      add_variants(name, allocator, matrix, options, variants);
  }
  const Arguments names = names_from(variants, [](const Variant& variant) { return variant.spec.allocator; });
  // A collector that hangs as it starts is left for the night to report.
  const double seconds_for_each =
      std::clamp(options.budget_seconds / 4 / static_cast<double>(variants.size()), 2.0, 30.0);
  for (Variant& variant : variants) {
    variant.label = label_among(names, variant.spec.allocator);
    variant.build_id = build_id_of(variant.spec, seconds_for_each);
  }
  return variants;
}

// Names all that gives a seed its meaning. Histories know cases by it, so this order is a stored format.
std::string case_id_of(const std::string& test, const Variant& variant) {
  Arguments words = {variant.label};
  words.insert(words.end(), variant.spec.flags.begin(), variant.spec.flags.end());
  std::ranges::copy(
      spell_options({"threads", "swarm", "deterministic", "calls-only", "check-every-collection",
                     "collect-every", "delay-one-in", "fail-copy-every", "mark-stack-entries", "env"},
                    {.common = variant.spec}),
      std::back_inserter(words));
  return valid_utf8(fmt::format("{} [{}]", test, join(words)));
}

// The night's flags were tried at its start, so a later refusal concerns one case, and need not cost the
// night.
PlannedCase plan_stressor(const std::string& name, const Variant& variant) {
  const auto run = [name](Campaign& campaign, CaseSpec spec, const std::filesystem::path& folder) {
    spec.id = spec.workload = name;
    return campaign.run_case(spec, {.folder = folder, .refusal_verdict = Verdict::kError});
  };
  return {case_id_of(name, variant), name, variant, {memory_needed_bytes(variant.spec.flags)}, run};
}

PlannedCase plan_test(const suites::TestDescription& test, const std::string& name, const Variant& variant) {
  const auto run = [test](Campaign& campaign, const CaseSpec& common, const std::filesystem::path& folder) {
    const Options options{.common = common, .passed_variables = campaign.options().passed_variables};
    return run_test(test, options, campaign, folder);
  };
  return {case_id_of(name, variant), valid_utf8(name), variant, needs_of(test, {.common = variant.spec}),
          run};
}

Arguments all_stressor_names(const Arguments& extensions) {
  Arguments names = stressor_names(false, extensions);
  std::ranges::copy(stressor_names(true, extensions), std::back_inserter(names));
  names.emplace_back(kEveryStressor);
  return names;
}

bool names_stressors(const std::string& target, const Arguments& extensions) {
  return !std::filesystem::exists(target) && std::ranges::count(all_stressor_names(extensions), target) != 0;
}

// Of a bare word that names nothing, the suites' engine could not say which stressor was meant.
void refuse_unknown_name(const std::string& target, const Arguments& extensions) {
  if (target.find_first_of("/#:") != std::string::npos || names_stressors(target, extensions)) return;
  if (std::filesystem::exists(target) || std::filesystem::exists(bundled_suites_folder() / target)) return;
  Arguments names = all_stressor_names(extensions);
  for (const auto& suite : std::filesystem::directory_iterator(bundled_suites_folder()))
    names.push_back(suite.path().filename());
  throw FileError(
      fmt::format("'{}' is no stressor, test, folder or bundled suite{}", target, suggestion(target, names)));
}

std::vector<PlannedCase> cases_on(const Variant& variant, const Arguments& targets) {
  Arguments stressor_targets;
  Arguments suite_targets;
  for (const std::string& target : targets)
    (names_stressors(target, variant.spec.extensions) ? stressor_targets : suite_targets).push_back(target);
  if (targets.empty()) {
    stressor_targets = {kEveryStressor};
    if (variant.spec.kind != CaseKind::kMalloc) {
      suite_targets = {bundled_suites_folder() / "stress", bundled_suites_folder() / "reference"};
    }
  }

  std::vector<PlannedCase> cases;
  const auto is_wanted = [&](const std::string& name) {
    return std::ranges::count(stressor_targets, name) != 0;
  };
  for (const std::string& name :
       stressor_names(variant.spec.kind == CaseKind::kMalloc, variant.spec.extensions)) {
    if (is_wanted(name) || is_wanted(kEveryStressor)) cases.push_back(plan_stressor(name, variant));
  }
  if (suite_targets.empty()) return cases;
  std::set<std::string> names;
  for (const auto& [test, exclusion, reason] :
       select_and_warn({.targets = suite_targets}, {.common = variant.spec}).candidates) {
    if (exclusion != suites::Exclusion::kNone) continue;
    const bool is_first_of_its_name = names.insert(test.id).second;
    cases.push_back(plan_test(test, is_first_of_its_name ? test.id : test.target(), variant));
  }
  return cases;
}

}  // namespace

NightPlan plan_night(const Options& options) {
  const Matrix matrix = matrix_of(options);
  for (const std::string& target : matrix.targets) refuse_unknown_name(target, options.common.extensions);
  NightPlan plan{.variants = variants_of(matrix, options)};
  std::multimap<size_t, PlannedCase> by_turn;
  std::set<std::string> ids;
  for (const Variant& variant : plan.variants) {
    size_t turn = 0;
    for (PlannedCase& planned : cases_on(variant, matrix.targets)) {
      if (ids.insert(planned.id).second) by_turn.emplace(turn++, std::move(planned));
    }
  }
  for (auto& entry : by_turn) plan.cases.push_back(std::move(entry.second));
  plan.fingerprint = digest_of(join({ids.begin(), ids.end()}, "\n"));
  return plan;
}

}  // namespace heapstress
