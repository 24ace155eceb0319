// The worker for malloc libraries. It stays on the system heap and runs each round of the workload in a
// subject process, so that whatever the library does, a finding and a reproducer can still be written.
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "harness/base/clock.hpp"
#include "harness/base/errors.hpp"
#include "harness/base/files.hpp"
#include "harness/base/random.hpp"
#include "harness/base/units.hpp"
#include "harness/malloc/worker/footprint_series.hpp"
#include "harness/malloc/worker/reproducer.hpp"
#include "harness/supervise/worker_main.hpp"

namespace heapstress::subject {
namespace {

constexpr double kDefaultRoundSeconds = 300;
constexpr uint64_t kDefaultResidentBytes = 2 * kGiB;
// The supervisor enforces the user's limits too. Acting a little earlier leaves time for a reproducer.
constexpr double kShareOfLimits = 0.8;
constexpr double kCountsEverySeconds = 0.2;
constexpr double kRepeatStallSeconds = 0.5;  // for a library that is known to hang
constexpr int kMostReruns = 3;
constexpr int kSketchTrials = 3;
constexpr const char* kTallyNames[TALLY_COUNT] = {
    "allocations",           "reallocations", "refusals", "declined", "frees",
    "bytes_verified",        "threads",       "forks",    "periods",  "interruptions",
    "left_out_as_too_costly"};

void set_prefix(const std::string& prefix, settings& settings) {
  const auto fits_symbol = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
  if (prefix.size() >= sizeof settings.prefix || !std::all_of(prefix.begin(), prefix.end(), fits_symbol)) {
    throw UsageError(fmt::format("--symbol-prefix: '{}' is not up to {} letters, digits and underscores",
                                 prefix, sizeof settings.prefix - 1));
  }
  prefix.copy(settings.prefix, prefix.size());
}

Spec subject_spec(const CaseSpec& spec, const MallocWorkload& workload) {
  Spec subject{.library = spec.allocator == "glibc" ? "" : spec.allocator,
               .function = std::string(workload.function),
               .longest_seconds =
                   spec.timeout_seconds > 0 ? spec.timeout_seconds * kShareOfLimits : kDefaultRoundSeconds,
               .resident_limit_bytes = spec.max_resident_bytes > 0
                                           ? static_cast<uint64_t>(spec.max_resident_bytes * kShareOfLimits)
                                           : kDefaultResidentBytes};
  for (const auto& [name, value] : spec.options) {
    if (name == "symbol-prefix") {
      if (subject.library.empty()) throw UsageError("--symbol-prefix needs the path of a library, not glibc");
      set_prefix(value, subject.settings);
    } else if (name == "deep") {
      subject.settings.deep = parse_count(value, name) != 0;
    } else if (name == "stall") {
      subject.stall_seconds = parse_duration_seconds(value, name);
    } else {
      throw UsageError(fmt::format("{} has no option '{}'", workload.name, name));
    }
  }
  return subject;
}

void add_tallies(const subject_state& state, Counts& counts) {
  for (int tally = 0; tally < TALLY_COUNT; ++tally) {
    uint64_t sum = 0;
    for (const actor& each : state.actors) sum += each.tallies[tally];
    if (sum != 0 || tally == ALLOCATIONS) counts[kTallyNames[tally]] += sum;
  }
}

// The entries to do without, so that a crash or a hang in `call` hides nothing else. Zero if there is no way.
uint64_t entries_to_avoid(const struct call& call) {
  if (call.entry == MALLOC || call.entry == FREE) return 0;
  const enum family family = entry_points[call.entry].family;
  uint64_t entries = 0;
  for (int entry = 0; entry < ENTRY_COUNT; ++entry) {
    if (entry_points[entry].family == family && entry != MALLOC && entry != FREE)
      entries |= uint64_t{1} << entry;
  }
  return entries;
}

class MallocCase {
 public:
  MallocCase(const CaseSpec& spec, std::filesystem::path folder, CaseReporter& reporter)
      : spec_(spec),
        workload_(find_malloc_workload(spec.workload)),
        folder_(std::move(folder)),
        reporter_(reporter) {}

  void run_rounds() {
    const uint64_t rounds = spec_.iterations != 0 ? spec_.iterations : spec_.seconds > 0 ? UINT64_MAX : 1;
    for (uint64_t round = 0; round < rounds && unsupported_.empty() && !cut_short_; ++round) {
      if (round > 0 && spec_.seconds > 0 && seconds_since(start_ns_) >= spec_.seconds) break;
      Spec subject = subject_spec(spec_, workload_);
      subject.settings.seed = derive_seed(spec_.seed, round);
      run_round(subject);
    }
    reporter_.update_counts(counts_);
    write_file(folder_ / "footprint.json", footprint_.json());
    reporter_.add_file("footprint", "footprint.json");
    if (!unsupported_.empty()) return reporter_.skip(unsupported_);
    const uint64_t granted_or_declined = counts_["allocations"] + counts_["declined"];
    if (workload_.expects_refusals ? counts_["refusals"] == 0 : granted_or_declined <= counts_["refusals"]) {
      reporter_.skip(counts_["refusals"] == 0 ? "the library lacks the entry points for it"
                                              : "the library refused most requests");
    }
  }

 private:
  void run_round(Spec subject) {
    ++counts_["rounds"];
    for (int rerun = 0; rerun <= kMostReruns; ++rerun) {
      const Outcome outcome = run(subject, [this](auto& state, uint64_t bytes) { observe(state, bytes); });
      const subject_state& state = *outcome.state;
      std::copy_n(state.settings.prefix, sizeof state.settings.prefix, subject.settings.prefix);
      add_tallies(state, counts_);
      if (workload_.fault_kind == "A12") count_owned_entries(state);
      unsupported_ = state.unsupported;

      const std::vector<Symptom> symptoms = symptoms_of(outcome, subject, workload_);
      for (const Symptom& symptom : symptoms) report_once(symptom, subject, state.stage);
      if (outcome.ending == Ending::kFinished) return;
      cut_short_ = true;
      if (outcome.ending == Ending::kOverMemory) ++counts_["stopped_for_memory"];
      if (outcome.ending == Ending::kStalled && symptoms.back().finding.kind == "hang") {
        ++counts_["stopped_for_stall"];
        subject.stall_seconds = std::min(subject.stall_seconds, kRepeatStallSeconds);
      }
      const auto& call = symptoms.back().call;
      if (!call || workload_.racy || entries_to_avoid(*call) == 0) return;
      subject.settings.left_out |= entries_to_avoid(*call);
    }
  }

  void observe(const subject_state& state, uint64_t resident_bytes) {
    footprint_.add(seconds_since(start_ns_), resident_bytes, live_bytes(state));
    if (seconds_since(counts_sent_ns_) < kCountsEverySeconds) return;
    counts_sent_ns_ = now_ns();
    Counts totals = counts_;
    add_tallies(state, totals);
    reporter_.update_counts(totals);
    reporter_.note_progress();
  }

  void count_owned_entries(const subject_state& state) {
    for (int entry = 0; entry < ENTRY_COUNT; ++entry) {
      if ((state.bound >> entry & 1) == 0) continue;
      counts_[fmt::format("owns.{}{}", state.settings.prefix, entry_points[entry].symbol)] = 1;
    }
  }

  void report_once(Symptom symptom, const Spec& subject, enum stage stage) {
    if (!reported_.insert(symptom.identity).second) return;
    const std::string program = stage == LOADING ? load_program(subject) : shortest_program(symptom, subject);
    symptom.finding.reproducer = symptom.identity + ".c";
    write_file(folder_ / symptom.finding.reproducer, program_heading(symptom, subject) + program);
    reporter_.add_finding(symptom.finding);
  }

  std::string shortest_program(const Symptom& symptom, const Spec& subject) const {
    if (shows_in_one_call(symptom, subject)) return one_call_program(symptom, subject);
    const auto sketch = sketch_for(symptom, subject, workload_);
    if (sketch && fails_reliably(*sketch, symptom)) return sketch_program(*sketch);
    return workload_program(symptom, subject, workload_);
  }

  // A racy sketch need fail only once, since its reproducer tries for longer.
  bool fails_reliably(const Spec& sketch, const Symptom& symptom) const {
    const Ending expected = symptom.finding.kind == "crash" ? Ending::kCrashed : Ending::kExitedEarly;
    for (int trial = 0; trial < (workload_.racy ? 1 : kSketchTrials); ++trial) {
      if (run(sketch, [](auto&, uint64_t) {}).ending != expected) return false;
    }
    return true;
  }

  bool shows_in_one_call(const Symptom& symptom, Spec probe) const {
    if (symptom.fault == FOREIGN_SYMBOL) return true;
    if (!fits_one_call(symptom) || symptom.finding.kind == "fork-deadlock") return false;
    // A short program looks for no other spelling of malloc_usable_size.
    if (symptom.fault == WRONG_USABLE_SIZE && probe.settings.prefix[0] != '\0') return false;
    probe.function = "one_call";
    probe.settings.probe = *symptom.call;
    probe.settings.probe_repeats = one_call_repeats(*symptom.call);
    probe.stall_seconds = kRepeatStallSeconds;
    if (symptom.fault != WRONG_USABLE_SIZE) probe.settings.left_out |= uint64_t{1} << USABLE_SIZE;
    const auto again = symptoms_of(run(probe, [](auto&, uint64_t) {}), probe, workload_);
    return std::any_of(again.begin(), again.end(), [&](const Symptom& other) {
      return other.finding.kind == symptom.finding.kind && other.call &&
             other.call->entry == symptom.call->entry;
    });
  }

  const CaseSpec& spec_;
  const MallocWorkload& workload_;
  const std::filesystem::path folder_;
  CaseReporter& reporter_;
  const uint64_t start_ns_ = now_ns();
  uint64_t counts_sent_ns_ = start_ns_;
  Counts counts_;
  FootprintSeries footprint_;
  std::set<std::string> reported_;
  std::string unsupported_;
  bool cut_short_ = false;
};

}  // namespace
}  // namespace heapstress::subject

int main(int argc, char** argv) {
  heapstress::worker_main(argc, argv, [](const auto& spec, const auto& folder, auto& reporter) {
    heapstress::subject::MallocCase(spec, folder, reporter).run_rounds();
  });
}
