#include "harness/app/case_options.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <random>

#include "harness/app/allocator_choice.hpp"
#include "harness/base/suggestion.hpp"
#include "harness/base/units.hpp"
#include "harness/supervise/library_file.hpp"
#include "stressors/catalog.hpp"
#include "stressors/malloc/catalogue.hpp"

namespace heapstress {
namespace {

template <typename Value>
struct ModeOption {
  const char* name;
  Value Modes::*member;
  const char* help;
};

constexpr ModeOption<bool> kModeSwitches[] = {
    {"swarm", &Modes::swarm, "let the seed pick further modes"},
    {"deterministic", &Modes::deterministic, "run one mutator at a time, in an order that the seed fixes"},
    {"calls-only", &Modes::calls_only, "ignore the plugin's inline fast paths"},
    {"check-every-collection", &Modes::check_every_collection, "check the heap after every collection"},
    {"until-proved", &Modes::until_proved, "go on past --iterations while the stress has not happened"},
};

constexpr ModeOption<uint64_t> kModeCounts[] = {
    {"collect-every", &Modes::collect_every, "force a collection every N allocations on a thread"},
    {"delay-one-in", &Modes::delay_one_in, "delay one operation in N at random"},
    {"fail-copy-every", &Modes::fail_copy_every, "make every Nth copy of the collector fail"},
    {"mark-stack-entries", &Modes::mark_stack_entries, "make the mark stack overflow at N entries"},
};

using WorkloadOptions = std::map<std::string, std::string>;

void add_workload_options(OptionParser& parser, WorkloadOptions& options) {
  const auto store_pair = [&options](const std::string& pair) {
    const size_t equals = pair.find('=');
    if (equals == std::string::npos) throw UsageError(fmt::format("--option: '{}' is not NAME=VALUE", pair));
    options[pair.substr(0, equals)] = pair.substr(equals + 1);
  };
  parser.add_value("option", "NAME=VALUE", store_pair,
                   "a stressor's own option, from 'heapstress list'; --NAME VALUE is the same");
  for (const Stressor& stressor : all_in(Catalog::kStressors)) {
    for (const StressorOption& option : stressor.options) {
      if (parser.has(option.name)) continue;
      parser.add_value(
          option.name, "N", [&](const std::string& value) { options[option.name] = value; }, "");
    }
  }
}

// Gives each case those of the options that its stressor has.
void share_out_options(const WorkloadOptions& given, std::vector<CaseSpec>& specs) {
  Arguments known;
  for (CaseSpec& spec : specs) {
    for (const StressorOption& option : find_in(Catalog::kStressors, spec.workload).options) {
      known.push_back(option.name);
      const auto value = given.find(option.name);
      if (value == given.end()) continue;
      const std::string what = "--" + option.name;
      parse_count_in(std::to_string(parse_size_bytes(value->second, what)), what, option.lowest,
                     option.highest);
      spec.options[option.name] = value->second;
    }
  }
  for (const auto& [name, value] : given) {
    if (std::find(known.begin(), known.end(), name) != known.end()) continue;
    const std::string owner =
        specs.size() == 1 ? specs[0].workload + " has no" : "none of the stressors has the";
    throw UsageError(fmt::format("{} option '{}'{}", owner, name, suggestion(name, known)));
  }
}

bool is_stressor(const std::string& name) {
  return std::ranges::count(all_in(Catalog::kStressors), name, &Stressor::name) != 0;
}

void refuse_collectors_stressor(const std::string& name, const AllocatorChoice& library) {
  if (!is_stressor(name)) return;
  if (!library.path.empty() && !inspect_library(library.path).has_malloc) {
    throw FileError(
        fmt::format("cannot use {}: it exports neither heapstress_plugin nor malloc", library.name));
  }
  throw UsageError(fmt::format("{} needs a collector, and {} is a malloc library", name, library.name));
}

void make_malloc_case(CaseSpec& spec, const WorkloadOptions& options) {
  find_malloc_workload(spec.workload);
  if (spec.threads != 0 || spec.modes != Modes{}) {
    throw UsageError(
        fmt::format("{} is a malloc workload, and takes neither --threads nor a mode", spec.workload));
  }
  spec.kind = CaseKind::kMalloc;
  spec.options = options;
}

void refuse_malloc_workload(const CaseSpec& spec) {
  if (std::ranges::count(malloc_workloads(), spec.workload, &MallocWorkload::name) == 0) return;
  throw UsageError(fmt::format("{} needs a malloc library, as in '-a glibc'", spec.workload));
}

std::vector<CaseSpec> one_case_for_each(const Arguments& stressors, const CaseSpec& common) {
  if (stressors.empty()) throw UsageError("name a stressor; 'heapstress list' shows them");
  std::vector<CaseSpec> specs;
  for (const std::string& name : stressors) {
    if (std::count(stressors.begin(), stressors.end(), name) > 1) {
      throw UsageError(fmt::format("the stressor '{}' is named twice", name));
    }
    CaseSpec& spec = specs.emplace_back(common);
    spec.id = spec.workload = name;
  }
  return specs;
}

CaseSpec script_case(const std::filesystem::path& file, const Arguments& stressors,
                     const WorkloadOptions& options, CaseSpec spec) {
  const AllocatorChoice allocator = choose_allocator(spec.allocator, spec.flags);
  if (!stressors.empty() || !options.empty() || allocator.kind != AllocatorKind::kPlugin) {
    throw UsageError("--script needs a collector, and takes no stressor or stressor's option");
  }
  spec.id = file.stem();
  spec.kind = CaseKind::kScript;
  spec.workload = std::filesystem::absolute(file);
  spec.allocator = allocator.name;
  spec.flags = allocator.flags;
  return spec;
}

}  // namespace

uint64_t fresh_seed() {
  std::random_device device;
  return std::uniform_int_distribution<uint64_t>()(device);
}

void add_seed_option(OptionParser& parser, uint64_t& seed) {
  parser.add_count("seed", seed, "the seed of every random choice; by default a fresh one");
}

void add_threads_option(OptionParser& parser, CaseSpec& spec) {
  const auto store = [&spec](const std::string& value) {
    spec.threads = parse_count_in(value, "--threads", 1, kMaxThreads);
  };
  parser.add_value("threads,t", "N", store, "mutator threads");
}

void add_limit_options(OptionParser& parser, CaseSpec& spec) {
  parser.add_duration("timeout", spec.timeout_seconds,
                      "when a case counts as hung; by default after 60 s without progress");
  parser.add_size("max-resident", spec.max_resident_bytes,
                  "the most resident memory that a case may use; by default 3/4 of the machine's");
}

void add_symbol_prefix_option(OptionParser& parser, std::string& prefix) {
  parser.add_text("symbol-prefix", "TEXT", prefix,
                  "what a malloc library's names begin with; by default nothing, mi_, je_, tc_ or scalable_");
}

void add_mode_options(OptionParser& parser, Modes& modes) {
  for (const auto& mode : kModeSwitches) parser.add_switch(mode.name, modes.*mode.member, mode.help);
  for (const auto& mode : kModeCounts) parser.add_count(mode.name, modes.*mode.member, mode.help, 1);
}

void add_shard_option(OptionParser& parser, Shard& shard) {
  const auto store = [&shard](const std::string& value) {
    const size_t slash = value.find('/');
    if (slash == std::string::npos)
      throw UsageError(fmt::format("--shard: '{}' is not K/N, as in 1/4", value));
    shard.count = parse_count_in(value.substr(slash + 1), "N of --shard K/N", 1, kMaxShards);
    shard.index = parse_count_in(value.substr(0, slash), "K of --shard K/N", 1, shard.count);
  };
  parser.add_value("shard", "K/N", store, "run part K, counted from 1, of a stable split into N parts");
}

std::vector<CaseSpec> parse_stress_arguments(const Arguments& arguments, const CaseSpec& defaults,
                                             OptionParser parser) {
  CaseSpec common = defaults;
  WorkloadOptions options;
  add_allocator_option(parser, common.allocator);
  add_threads_option(parser, common);
  parser.add_duration("time", common.seconds,
                      "how long each stressor runs, as 10s or 5m; by default about 3s");
  parser.add_count("iterations", common.iterations,
                   "rounds on each thread; with --time, the first reached ends it", 1);
  add_seed_option(parser, common.seed);
  add_limit_options(parser, common);
  add_mode_options(parser, common.modes);
  std::string symbol_prefix;
  add_symbol_prefix_option(parser, symbol_prefix);
  std::string script;
  parser.add_text("script", "FILE", script, "play a list of operations, in place of a stressor");
  add_workload_options(parser, options);
  const ParsedArguments parsed = parser.parse(arguments);
  if (!symbol_prefix.empty()) options["symbol-prefix"] = symbol_prefix;

  common.flags.insert(common.flags.end(), parsed.allocator_flags.begin(), parsed.allocator_flags.end());
  if (!script.empty()) return {script_case(script, parsed.operands, options, common)};
  std::vector<CaseSpec> specs = one_case_for_each(parsed.operands, common);
  const AllocatorChoice allocator = choose_allocator(common.allocator, common.flags);
  for (CaseSpec& spec : specs) {
    spec.allocator = allocator.name;
    spec.flags = allocator.flags;
    if (allocator.kind == AllocatorKind::kMalloc) {
      refuse_collectors_stressor(spec.workload, allocator);
      make_malloc_case(spec, options);
    } else {
      refuse_malloc_workload(spec);
    }
  }
  if (allocator.kind == AllocatorKind::kPlugin) share_out_options(options, specs);
  return specs;
}

Arguments stress_arguments(const CaseSpec& spec) {
  Arguments words = {"stress", spec.workload, "-a", spec.allocator};
  if (spec.kind == CaseKind::kScript) words.insert(words.begin() + 1, "--script");
  const auto add = [&words](const std::string& option, auto value, const char* unit = "") {
    if (value != 0) words.insert(words.end(), {option, fmt::format("{}{}", value, unit)});
  };
  words.insert(words.end(), spec.flags.begin(), spec.flags.end());
  words.insert(words.end(), {"--seed", std::to_string(spec.seed)});
  add("-t", spec.threads);
  add("--time", spec.seconds, "s");
  add("--iterations", spec.iterations);
  for (const auto& [name, value] : spec.options) {
    words.insert(words.end(), {"--option", fmt::format("{}={}", name, value)});
  }
  for (const auto& mode : kModeSwitches) {
    if (spec.modes.*mode.member) words.push_back(std::string("--") + mode.name);
  }
  for (const auto& mode : kModeCounts) add(std::string("--") + mode.name, spec.modes.*mode.member);
  add("--timeout", spec.timeout_seconds, "s");
  add("--max-resident", spec.max_resident_bytes);
  return words;
}

}  // namespace heapstress
