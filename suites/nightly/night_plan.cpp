#include "suites/nightly/night_plan.hpp"

#include <fmt/core.h>
#include <gnu/libc-version.h>

#include <algorithm>
#include <set>

#include "harness/app/allocator_choice.hpp"
#include "harness/app/case_options.hpp"
#include "harness/app/extra_reports.hpp"
#include "harness/base/files.hpp"
#include "harness/base/random.hpp"
#include "harness/base/suggestion.hpp"
#include "harness/supervise/library_file.hpp"
#include "stressors/catalog.hpp"
#include "stressors/malloc/catalogue.hpp"
#include "suites/runner/test_runner.hpp"

namespace heapstress {
namespace {

constexpr const char* kEveryStressor = "stressors";
constexpr uint64_t kStressorMemoryBytes = 512 * kMiB;

std::string digest_of(std::string_view bytes) {
  uint64_t digest = 0;
  for (const unsigned char byte : bytes) digest = derive_seed(digest, byte);
  return fmt::format("{:016x}", digest);
}

std::string build_id_of(const AllocatorChoice& choice) {
  if (choice.path.empty()) return gnu_get_libc_version();
  const std::string build_id = inspect_library(choice.path).build_id;
  return build_id.empty() ? digest_of(read_file(choice.path)) : build_id;
}

std::vector<MatrixAllocator> allocators_of(const Matrix& matrix) {
  if (matrix.allocators.empty()) return {{}};
  std::vector<MatrixAllocator> allocators;
  for (const MatrixAllocator& allocator : matrix.allocators) {
    Arguments names = {allocator.name};
    if (allocator.name == "all") {
      names = bundled_plugins();
      names.emplace_back("glibc");
    }
    for (const std::string& name : names) allocators.push_back({name, allocator.flag_sets});
  }
  return allocators;
}

Variant make_variant(const AllocatorChoice& choice, CaseSpec spec) {
  spec.allocator = choice.name;
  spec.flags = choice.flags;
  if (choice.kind == AllocatorKind::kMalloc) {
    spec.kind = CaseKind::kMalloc;
    spec.threads = 0;
    spec.modes = {};
  }
  return {spec, std::filesystem::path(choice.name).filename(), build_id_of(choice)};
}

std::vector<Variant> variants_of(const NightlyOptions& options) {
  std::vector<Variant> variants;
  for (const MatrixAllocator& allocator : allocators_of(options.matrix)) {
    if (const auto bare = choose_allocator(allocator.name, {}); bare.kind == AllocatorKind::kMalloc) {
      variants.push_back(make_variant(bare, options.common));
      continue;
    }
    const FlagSets& sets = allocator.flag_sets.empty() ? options.matrix.flag_sets : allocator.flag_sets;
    for (Arguments flags : sets.empty() ? FlagSets(1) : sets) {
      flags.insert(flags.begin(), options.common.flags.begin(), options.common.flags.end());
      variants.push_back(make_variant(choose_allocator(allocator.name, flags), options.common));
    }
  }
  // Two libraries of one name go by their paths.
  std::map<std::string, std::set<std::string>> paths;
  for (const Variant& variant : variants) paths[variant.label].insert(variant.spec.allocator);
  for (Variant& variant : variants) {
    if (paths[variant.label].size() > 1) variant.label = variant.spec.allocator;
  }
  return variants;
}

// Names all that gives a seed its meaning.
std::string case_id_of(const std::string& test, const Variant& variant) {
  Arguments words = {variant.label};
  words.insert(words.end(), variant.spec.flags.begin(), variant.spec.flags.end());
  const Arguments options = stress_arguments({.threads = variant.spec.threads, .modes = variant.spec.modes});
  words.insert(words.end(), std::ranges::find(options, "--seed") + 2, options.end());
  return fmt::format("{} [{}]", test, suites::join(words));
}

// The night's flags are tried at its start, so a later refusal concerns one case, and need not cost the
// night.
CaseResult run_or_record_refusal(uint64_t seed, const std::function<CaseResult()>& run) {
  try {
    return run();
  } catch (const UsageError& error) {
    return {.seed = seed, .verdict = Verdict::kError, .reason = error.what()};
  }
}

PlannedCase plan_stressor(const std::string& name, const Variant& variant) {
  const auto run = [name, common = variant.spec](uint64_t seed, const std::filesystem::path& folder,
                                                 const WorkerSetup& setup) {
    CaseSpec spec = common;
    spec.id = spec.workload = name;
    spec.seed = seed;
    CaseResult result = run_or_record_refusal(seed, [&] { return run_case(spec, folder, setup); });
    result.rerun = heapstress_command(stress_arguments(spec));
    if (is_failure(result.verdict)) add_failure_evidence(spec, folder, result);
    return result;
  };
  return {case_id_of(name, variant), name, variant, {kStressorMemoryBytes}, run};
}

TestSetup test_setup_of(const Variant& variant) {
  return {.allocator = variant.spec.allocator,
          .flags = variant.spec.flags,
          .modes = variant.spec.modes,
          .stress = {.threads = variant.spec.threads,
                     .seconds = variant.spec.seconds,
                     .iterations = variant.spec.iterations}};
}

PlannedCase plan_test(const suites::TestDescription& test, const std::string& name, const Variant& variant) {
  const TestSetup common = test_setup_of(variant);
  const auto run = [test, common](uint64_t seed, const std::filesystem::path& folder,
                                  const WorkerSetup& worker) {
    TestSetup setup = common;
    setup.seed = seed;
    setup.stop_at_ns = worker.stop_at_ns;
    setup.on_progress = worker.on_progress;
    return run_or_record_refusal(seed, [&] { return run_test(test, setup, folder); });
  };
  return {case_id_of(name, variant),
          name,
          variant,
          {memory_needed_bytes(test, common), test.is_exclusive()},
          run};
}

Arguments stressors_for(CaseKind kind) {
  Arguments names;
  if (kind == CaseKind::kMalloc) {
    for (const MallocWorkload& workload : malloc_workloads()) names.emplace_back(workload.name);
  } else {
    for (const Stressor& stressor : all_in(Catalog::kStressors)) names.push_back(stressor.name);
  }
  return names;
}

bool names_stressors(const std::string& target) {
  if (std::filesystem::exists(target)) return false;
  return target == kEveryStressor || std::ranges::count(stressors_for(CaseKind::kStressor), target) != 0 ||
         std::ranges::count(stressors_for(CaseKind::kMalloc), target) != 0;
}

// Of a bare word that names nothing, the suites' engine could not say which stressor was meant.
void refuse_unknown_name(const std::string& target) {
  if (target.find_first_of("/#:") != std::string::npos || names_stressors(target)) return;
  if (std::filesystem::exists(target) || std::filesystem::exists(bundled_suites_folder() / target)) return;
  Arguments names = stressors_for(CaseKind::kStressor);
  std::ranges::copy(stressors_for(CaseKind::kMalloc), std::back_inserter(names));
  names.emplace_back(kEveryStressor);
  for (const auto& suite : std::filesystem::directory_iterator(bundled_suites_folder()))
    names.push_back(suite.path().filename());
  throw FileError(
      fmt::format("'{}' is no stressor, test, folder or bundled suite{}", target, suggestion(target, names)));
}

std::vector<PlannedCase> cases_on(const Variant& variant, const Arguments& targets) {
  Arguments stressor_targets;
  Arguments suite_targets;
  for (const std::string& target : targets)
    (names_stressors(target) ? stressor_targets : suite_targets).push_back(target);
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
  for (const std::string& name : stressors_for(variant.spec.kind)) {
    if (is_wanted(name) || is_wanted(kEveryStressor)) cases.push_back(plan_stressor(name, variant));
  }
  if (suite_targets.empty()) return cases;
  std::set<std::string> names;
  for (const suites::TestDescription& test : select_tests(suite_targets, test_setup_of(variant))) {
    const bool is_first_of_its_name = names.insert(test.id).second;
    cases.push_back(plan_test(test, is_first_of_its_name ? test.id : test.target(), variant));
  }
  return cases;
}

}  // namespace

NightPlan plan_night(const NightlyOptions& options) {
  for (const std::string& target : options.matrix.targets) refuse_unknown_name(target);
  NightPlan plan{.variants = variants_of(options)};
  std::multimap<size_t, PlannedCase> by_turn;
  std::set<std::string> ids;
  for (const Variant& variant : plan.variants) {
    size_t turn = 0;
    for (PlannedCase& planned : cases_on(variant, options.matrix.targets)) {
      if (ids.insert(planned.id).second) by_turn.emplace(turn++, std::move(planned));
    }
  }
  for (auto& entry : by_turn) plan.cases.push_back(std::move(entry.second));
  plan.fingerprint = digest_of(suites::join({ids.begin(), ids.end()}, "\n"));
  return plan;
}

void try_variants(const NightPlan& plan, const std::filesystem::path& folder, uint64_t stop_at_ns) {
  const auto script = folder / "one-operation";
  write_file(script, "t0 drop r0\n");
  for (const Variant& variant : plan.variants) {
    if (variant.spec.kind == CaseKind::kMalloc) continue;
    run_case({.kind = CaseKind::kScript,
              .workload = script,
              .allocator = variant.spec.allocator,
              .flags = variant.spec.flags},
             folder, {.capture_stacks = false, .stop_at_ns = stop_at_ns});
  }
}

}  // namespace heapstress
