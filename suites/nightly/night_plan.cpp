#include "suites/nightly/night_plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "harness/campaign/allocator.hpp"
#include "suites/nightly/matrix.hpp"
#include "suites/runner/stress_cases.hpp"
#include "suites/runner/test_runner.hpp"

namespace heapstress {
namespace {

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
  Arguments names(variants.size());
  std::ranges::transform(variants, names.begin(),
                         [](const Variant& variant) { return variant.spec.allocator; });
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
  const auto run = [name, common = variant.spec](Campaign& campaign, uint64_t seed,
                                                 const std::filesystem::path& folder) {
    CaseSpec spec = common;
    spec.id = spec.workload = name;
    spec.seed = seed;
    return campaign.run_case(spec, {.folder = folder, .refusal_verdict = Verdict::kError});
  };
  return {case_id_of(name, variant), name, variant, {memory_needed_bytes(variant.spec.flags)}, run};
}

PlannedCase plan_test(const suites::TestDescription& test, const std::string& name, const Variant& variant) {
  const auto run = [test, common = variant.spec](Campaign& campaign, uint64_t seed,
                                                 const std::filesystem::path& folder) {
    Options options{.common = common, .passed_variables = campaign.options().passed_variables};
    options.common.seed = seed;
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
