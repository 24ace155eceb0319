// The worker for malloc libraries. It stays on the system heap and runs each round of the workload in a host
// process, so that whatever the library does, a finding and a reproducer can still be written.
#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "harness/base/clock.hpp"
#include "harness/base/errors.hpp"
#include "harness/base/files.hpp"
#include "harness/base/random.hpp"
#include "harness/base/text.hpp"
#include "harness/base/units.hpp"
#include "harness/malloc/worker/reproducer.hpp"
#include "harness/supervise/process.hpp"
#include "harness/supervise/worker_main.hpp"
#include "stressors/malloc/catalogue.hpp"

namespace heapstress::malloc_worker {
namespace {

constexpr uint64_t kDefaultResidentBytes = 2 * kGiB;
// The supervisor enforces the user's limits. Keeping a little below them leaves room for a reproducer.
constexpr double kShareOfLimits = 0.8;
constexpr double kShrinkingSeconds = 4;
constexpr double kCountsEverySeconds = 0.2;
constexpr double kRepeatStallSeconds = 0.5;  // for a library that is known to hang
constexpr int kMostReruns = 3;
constexpr const char* kCounterNames[COUNTER_COUNT] = {
    "allocations",    "reallocations", "refusals", "declined", "frees",
    "bytes_verified", "threads",       "forks",    "periods",  "interruptions",
    "holds",          "guarded_calls", "resets",   "programs", "left_out_as_too_costly"};

void set_prefix(const std::string& prefix, settings& settings) {
  const auto fits_symbol = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
  if (prefix.size() >= sizeof settings.prefix || !std::ranges::all_of(prefix, fits_symbol)) {
    throw UsageError(fmt::format("--symbol-prefix: '{}' is not up to {} letters, digits and underscores",
                                 prefix, sizeof settings.prefix - 1));
  }
  prefix.copy(settings.prefix, prefix.size());
}

void add_counters(const shared_state& state, Counts& counts) {
  const auto raise = [&](const char* name, uint64_t value) { counts[name] = std::max(counts[name], value); };
  for (int counter = 0; counter < COUNTER_COUNT; ++counter) {
    uint64_t sum = 0;
    for (const actor& each : state.actors) sum += each.counters[counter];
    if (sum != 0 || counter == ALLOCATIONS) counts[kCounterNames[counter]] += sum;
  }
  for (const actor& each : state.actors) {
    raise("max_size_served_bytes", each.largest_size);
    raise("max_alignment_served_bytes", each.largest_alignment);
  }
}

// The entries to do without, so that a crash or a hang in one call hides nothing else. Zero if there is no
// way.
uint64_t entries_to_avoid(const Symptom& symptom) {
  if (symptom.foreign_entry != MALLOC) return uint64_t{1} << symptom.foreign_entry;
  const enum entry blamed = symptom.call ? symptom.call->entry : MALLOC;
  uint64_t entries = 0;
  for (int index = 0; index < ENTRY_COUNT && blamed != MALLOC && blamed != FREE; ++index) {
    const auto entry = static_cast<enum entry>(index);
    const bool is_alike =
        throws(blamed) ? throws(entry) : entry_points[entry].family == entry_points[blamed].family;
    if (is_alike && entry != MALLOC && entry != FREE) entries |= uint64_t{1} << entry;
  }
  return entries;
}

// Resident against live bytes, thinned to the peak of each of some equal spans however long the case runs.
class FootprintSeries {
 public:
  void add(double seconds, uint64_t resident_bytes, uint64_t live_bytes) {
    constexpr size_t kMostSamples = 200;
    if (resident_bytes == 0) return;  // a process that has ended has no pages
    const auto higher = [](const Sample& first, const Sample& second) {
      return second.resident_bytes > first.resident_bytes ? second : first;
    };
    if (offered_ == stride_ * kMostSamples) {
      for (size_t index = 0; index < kMostSamples / 2; ++index) {
        samples_[index] = higher(samples_[2 * index], samples_[2 * index + 1]);
      }
      samples_.resize(kMostSamples / 2);
      stride_ *= 2;
    }
    const Sample sample{seconds, resident_bytes, live_bytes};
    if (offered_++ % stride_ == 0) samples_.push_back(sample);
    samples_.back() = higher(samples_.back(), sample);
  }

  std::string json() const { return nlohmann::json{{"format", 1}, {"samples", samples_}}.dump() + '\n'; }

 private:
  struct Sample {
    double seconds;
    uint64_t resident_bytes;
    uint64_t live_bytes;
    NLOHMANN_DEFINE_TYPE_INTRUSIVE(Sample, seconds, resident_bytes, live_bytes)
  };
  std::vector<Sample> samples_;
  uint64_t offered_ = 0;
  uint64_t stride_ = 1;
};

class MallocCase {
 public:
  MallocCase(const CaseSpec& spec, std::filesystem::path folder, CaseReporter& reporter)
      : spec_(spec),
        workload_(find_malloc_workload(spec.workload)),
        library_(spec.allocator, spec.environment),
        folder_(std::move(folder)),
        reporter_(reporter) {
    if (spec.threads > MOST_THREADS) {
      throw UsageError(fmt::format("--threads: a malloc workload takes at most {}", int{MOST_THREADS}));
    }
    host_ = {.library = &library_,
             .workload = workload_.extension.empty() ? spec.workload : workload_.symbol,
             .extension = workload_.extension,
             .settings = {.threads = spec.threads},
             .resident_limit_bytes = spec.max_resident_bytes > 0
                                         ? static_cast<uint64_t>(spec.max_resident_bytes * kShareOfLimits)
                                         : kDefaultResidentBytes};
    for (const auto& [name, value] : spec.options) apply_option(name, value);
  }

  void run_rounds() {
    const uint64_t rounds = spec_.iterations != 0 ? spec_.iterations : spec_.seconds > 0 ? UINT64_MAX : 1;
    for (uint64_t round = 0; round < rounds && unsupported_.empty() && untested_.empty() && !is_cut_short();
         ++round) {
      if (round > 0 && spec_.seconds > 0 && seconds_since(start_ns_) >= spec_.seconds) break;
      host_.settings.seed = derive_seed(spec_.seed, round);
      run_round();
    }
    reporter_.update_counts(counts_);
    write_file(folder_ / "footprint.json", footprint_.json());
    reporter_.add_file("footprint", "footprint.json");
    if (unsupported_.empty() && untested_.empty() && !is_cut_short()) look_for_proof();
    if (!unsupported_.empty()) reporter_.skip(unsupported_);
    if (!untested_.empty()) reporter_.leave_untested(untested_);
  }

 private:
  void apply_option(const std::string& name, const std::string& value) {
    if (name == "symbol-prefix") {
      if (library_.path.empty()) throw UsageError("--symbol-prefix needs the path of a library, not glibc");
      set_prefix(value, host_.settings);
    } else if (name == "deep") {
      host_.settings.deep = parse_count(value, name) != 0;
    } else if (name == "stall") {
      host_.stall_seconds = parse_duration_seconds(value, name);
    } else {
      throw UsageError(fmt::format("{} has no option '{}'", workload_.name, name));
    }
  }

  bool is_cut_short() const { return counts_.contains("cut_short"); }

  void look_for_proof() {
    const uint64_t refusals = counts_["refusals"];
    const uint64_t served = counts_["allocations"] + counts_["declined"] + counts_["programs"];
    if (workload_.traits == MallocWorkload::kRefused ? refusals == 0 : served + refusals == 0) {
      unsupported_ = "the library lacks the entry points for it, or its limits rule it out";
    } else if (workload_.traits != MallocWorkload::kRefused && served <= refusals &&
               workload_.extension.empty()) {
      untested_ = "the library refused most requests";
    } else if (workload_.traits == MallocWorkload::kHeld && counts_["holds"] == 0) {
      untested_ = "no thread was ever held within a call";
    }
  }

  void run_round() {
    ++counts_["rounds"];
    for (int rerun = 0; rerun <= kMostReruns; ++rerun) {
      const Outcome outcome = run_host(host_, [this](const auto&... seen) { observe(seen...); });
      const shared_state& state = *outcome.state;
      fmt::print(stderr, "{}", outcome.errors);
      add_counters(state, counts_);
      if (workload_.lists_entries) count_owned_entries(state);
      unsupported_ = state.unsupported;
      untested_ = state.untested;
      if (outcome.ending == HostEnding::kKilledFromOutside) {
        untested_ = fmt::format("its process was ended from outside, by {}", signal_name(outcome.code));
      }

      std::vector<Symptom> symptoms = symptoms_of(outcome, host_);
      for (Symptom& symptom : symptoms) report_once(symptom, outcome);
      if (symptoms.empty() || (outcome.ending == HostEnding::kFinished && !state.was_stopped)) return;
      counts_["cut_short"] = 1;
      if (outcome.ending == HostEnding::kOverMemory) ++counts_["stopped_for_memory"];
      if (symptoms.back().finding.kind == "hang") {
        ++counts_["stopped_for_stall"];
        host_.stall_seconds = std::min(host_.stall_seconds, kRepeatStallSeconds);
      }
      const bool is_of_one_entry =
          outcome.ending != HostEnding::kFinished && workload_.traits != MallocWorkload::kRacy;
      const uint64_t avoided = is_of_one_entry && !state.pool.is_pool ? entries_to_avoid(symptoms.back()) : 0;
      if (avoided == 0) return;
      host_.settings.left_out |= avoided;
    }
  }

  void observe(const shared_state& state, uint64_t resident_bytes) {
    footprint_.add(seconds_since(start_ns_), resident_bytes, live_bytes(state));
    if (!is_time_to_report()) return;
    Counts totals = counts_;
    add_counters(state, totals);
    reporter_.update_counts(totals);
  }

  bool is_time_to_report() {
    if (seconds_since(reported_ns_) < kCountsEverySeconds) return false;
    reported_ns_ = now_ns();
    reporter_.note_progress();
    return true;
  }

  void count_owned_entries(const shared_state& state) {
    for (const char* symbol : state.symbols) {
      if (symbol[0] != '\0') counts_[fmt::format("owns.{}", symbol)] = 1;
    }
  }

  std::string rerun_command() const {
    Arguments words = {"heapstress", "stress", spec_.workload, "-a", spec_.allocator};
    const auto add = [&](const char* option, const std::string& value) {
      words.insert(words.end(), {option, value});
    };
    add("--seed", std::to_string(spec_.seed));
    add("--iterations", std::to_string(counts_.at("rounds")));
    if (spec_.threads != 0) add("-t", std::to_string(spec_.threads));
    if (!workload_.extension.empty()) add("--load", workload_.extension);
    for (const auto& [name, value] : spec_.options) add("--option", fmt::format("{}={}", name, value));
    for (const auto& [name, value] : spec_.environment) add("--env", fmt::format("{}={}", name, value));
    return shell_words(words);
  }

  void report_once(Symptom& symptom, const Outcome& outcome) {
    const std::string first_identity = symptom.identity;
    if (!reported_.insert(first_identity).second) return;
    const auto limit_ns = static_cast<uint64_t>(spec_.timeout_seconds * kShareOfLimits * 1e9);
    write_reproducer(symptom, outcome, host_, rerun_command(), folder_,
                     {kShrinkingSeconds, limit_ns != 0 ? start_ns_ + limit_ns : UINT64_MAX,
                      [this](const auto&...) { is_time_to_report(); }});
    if (symptom.identity == first_identity || reported_.insert(symptom.identity).second)
      reporter_.add_finding(symptom.finding);
  }

  const CaseSpec& spec_;
  const MallocWorkload workload_;
  const Library library_;
  const std::filesystem::path folder_;
  CaseReporter& reporter_;
  HostSpec host_;
  const uint64_t start_ns_ = now_ns();
  uint64_t reported_ns_ = start_ns_;
  Counts counts_;
  FootprintSeries footprint_;
  std::set<std::string> reported_;  // identities
  std::string unsupported_, untested_;
};

}  // namespace
}  // namespace heapstress::malloc_worker

int main(int argc, char** argv) {
  heapstress::worker_main(argc, argv, [](const auto& spec, const auto& folder, auto& reporter) {
    // The user's variables are for the library, and neither for the compiler nor for a run on glibc.
    for (const auto& variable : spec.environment) {
      if (variable.first != "PATH") unsetenv(variable.first.c_str());
    }
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    for (const std::string& extension : spec.extensions) heapstress::add_malloc_workloads(extension);
    heapstress::malloc_worker::MallocCase(spec, folder, reporter).run_rounds();
  });
}
