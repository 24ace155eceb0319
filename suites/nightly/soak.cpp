#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <deque>
#include <filesystem>
#include <optional>
#include <set>

#include "harness/base/clock.hpp"
#include "harness/base/files.hpp"
#include "harness/base/random.hpp"
#include "harness/campaign/allocator.hpp"
#include "harness/instrumented/coverage.hpp"
#include "harness/instrumented/schedule_choice.hpp"
#include "harness/model/run_result.hpp"
#include "reports/history/history.hpp"
#include "reports/history/ledger.hpp"
#include "suites/nightly/guide.hpp"
#include "suites/nightly/night.hpp"
#include "suites/shrink/shrinker.hpp"

namespace heapstress {
namespace {

// The order of a night's runs. Seeds that have failed come first. After them round follows round, each giving
// every case a fresh seed. Shard K of N takes every Nth run of a round, shifted by one each round: the shards
// are disjoint and complete, and each meets every case.
class Rotation {
 public:
  using Run = NightRun;

  Rotation(size_t cases, const Shard& shard, uint64_t rounds, uint64_t seed, uint64_t next_run)
      : cases_(cases),
        shard_index_(shard.count == 0 ? 0 : shard.index - 1),
        shard_count_(std::max(shard.count, 1U)),
        rounds_(rounds),
        seed_(seed),
        next_run_(next_run) {}

  void run_first(const Run& run) { first_.push_back(run); }
  void retire(size_t case_index) { retired_.insert(case_index); }

  // Empty after the last round, or once every case has retired.
  std::optional<Run> next() {
    if (!first_.empty()) {
      const Run run = first_.front();
      first_.pop_front();
      return run;
    }
    while (retired_.size() < cases_ && next_run_ / cases_ < rounds_) {
      const uint64_t run = next_run_++;
      const uint64_t round = run / cases_;
      const uint64_t place = run % cases_;
      // Nights too short for a round start at different cases. Shards must agree, whatever their seeds.
      const size_t case_index = (place + (shard_count_ == 1 ? mix(seed_) % cases_ : 0)) % cases_;
      if ((place + round) % shard_count_ == shard_index_ && !retired_.contains(case_index)) {
        return Run{case_index, derive_seed(seed_, run)};
      }
    }
    return std::nullopt;
  }

  // After the first round, with nothing urgent, and before the end.
  bool can_spare_a_run() const {
    return first_.empty() && next_run_ >= cases_ && next_run_ / cases_ < rounds_ && retired_.size() < cases_;
  }

  uint64_t next_run() const { return next_run_; }

 private:
  const size_t cases_;
  const uint64_t shard_index_;  // from 0
  const uint64_t shard_count_;
  const uint64_t rounds_;
  const uint64_t seed_;
  uint64_t next_run_;
  std::deque<Run> first_;
  std::set<size_t> retired_;
};

// A seed that has just failed runs this often again, which shows whether the failure is flaky. On an
// instrumented build it gets other schedules, as it will on the next build.
constexpr int kConfirmations = 2;
// Further bugs share one group for each allocator, so that a collector that scribbles cannot fill the disk.
constexpr ptrdiff_t kMaxGroups = 200;
constexpr size_t kMostKeptSeeds = 8;
// A run reaches most of what it ever will at its start, where a schedule holds threads most often.
constexpr double kVariedRunSeconds = 0.3;
constexpr double kShrinkShareOfTimeLeft = 0.1;
constexpr unsigned kCoresForEachJob = 4;  // a stressor's usual number of threads

uint64_t end_of_runs_ns(uint64_t start_ns, double left_seconds) {
  const double for_reports_seconds = std::min(left_seconds / 100, 1.0);
  return start_ns + static_cast<uint64_t>(std::max(left_seconds - for_reports_seconds, 0.0) * 1e9);
}

std::string clock_text(double seconds) {
  const auto whole = static_cast<uint64_t>(seconds);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

class Soak {
 public:
  Soak(const NightPlan& plan, Campaign& campaign, History* history, const NightProgress& earlier,
       uint64_t start_ns)
      : plan_(plan),
        campaign_(campaign),
        options_(campaign.options()),
        history_(history),
        earlier_(earlier),
        start_ns_(start_ns),
        ledger_(campaign.result()),
        rotation_(plan.cases.size(), options_.shard, options_.rounds, earlier.seed, earlier.next_run),
        guide_(derive_seed(~earlier.seed + earlier.next_run, options_.shard.index)) {}

  void run() {
    queue_failing_seeds();
    if (history_ != nullptr && earlier_.next_run == 0) queue_kept_seeds();
    campaign_.stop_at_ns = end_of_runs_ns(start_ns_, options_.budget_seconds - earlier_.spent_seconds);
    campaign_.status_prefix = [this] {
      return fmt::format("{} of {}: {} runs, {} failed; ", clock_text(spent_seconds()),
                         clock_text(options_.budget_seconds), runs_.load(), failed_runs_.load());
    };
    run_jobs([this] { return next_job(); }, campaign_.capacity(usable_cores() / kCoresForEachJob));
    campaign_.status_prefix = nullptr;
    if (guide_.edges() == 0) return;
    campaign_.print(fmt::format("Reached {} edges, and {} pairs of sites at which threads met\n",
                                guide_.edges(), guide_.pairs()));
    campaign_.update([&] {
      for (const NightRun& run : guide_.best_runs(kMostKeptSeeds))
        campaign_.result().cases[run.case_index].counts[kKeptSeedCount] = run.seed;
    });
  }

 private:
  void queue_failing_seeds() {
    uint64_t turn = 0;
    for (const FailureGroup& failure : campaign_.result().failures) {
      for (const FailingSeed& seed : failure.seeds) {
        const auto planned = std::ranges::find(plan_.cases, seed.case_id, &PlannedCase::id);
        const bool is_ours =
            options_.shard.count == 0 || turn++ % options_.shard.count + 1 == options_.shard.index;
        if (is_ours && planned != plan_.cases.end() && seed.hits + seed.passes == 0) {
          rotation_.run_first({static_cast<size_t>(planned - plan_.cases.begin()), seed.seed});
        }
      }
    }
  }

  static bool is_scheduled(const PlannedCase& planned) {
    const CaseSpec& spec = planned.variant.spec;
    return spec.kind != CaseKind::kMalloc && !spec.allocator.empty() &&
           find_allocator(spec.allocator).is_instrumented;
  }

  void queue_kept_seeds() {
    for (size_t index = 0; index < plan_.cases.size(); ++index) {
      if (!is_scheduled(plan_.cases[index])) continue;
      const std::optional<CaseResult> sum = history_->last_sum(plan_.cases[index].id);
      if (sum && sum->counts.contains(kKeptSeedCount))
        rotation_.run_first({index, sum->counts.at(kKeptSeedCount), 1 + mix(earlier_.seed) % INT32_MAX});
    }
  }

  // The guide gets half of the time that the rotation can spare.
  std::optional<NightRun> next_run() {
    if (!rotation_.can_spare_a_run()) guides_lead_seconds_ = 0;
    const bool is_guides_turn = guides_lead_seconds_ < 0;
    const std::optional<NightRun> varied = is_guides_turn ? guide_.vary() : std::nullopt;
    return varied ? varied : rotation_.next();
  }

  std::optional<Job> next_job() {
    std::optional<Rotation::Run> run;
    if (!campaign_.is_stopping()) campaign_.update([&] { run = next_run(); });
    if (!run) return std::nullopt;
    return Job{plan_.cases[run->case_index].needs, [this, run] { run_once(*run); }};
  }

  void run_once(const Rotation::Run& run) {
    const PlannedCase& planned = plan_.cases[run.case_index];
    const auto folder = campaign_.folder().make_case_folder(planned.id);
    campaign_.show_status("running   " + planned.id);
    CaseSpec common = planned.variant.spec;
    common.seed = run.seed;
    if (run.schedule != 0) common = with_schedule(common, {.variant = run.schedule});
    if (run.is_varied && common.seconds == 0 && common.iterations == 0) common.seconds = kVariedRunSeconds;
    CaseResult result = planned.run(campaign_, common, folder);
    result.id = planned.id;
    result.allocator = planned.variant.spec.allocator;
    result.build_id = planned.variant.build_id;
    const std::vector<uint32_t> reached = take_reached_sites(result);
    campaign_.update([&] {
      guides_lead_seconds_ += run.is_varied ? result.seconds : -result.seconds;
      if (!is_failure(result.verdict)) guide_.note(run, result.build_id, reached);
    });
    // A varied run may be too short for its stress. One that something stopped counts like any other.
    const bool was_too_short =
        run.is_varied && std::ranges::count(result.findings, "no-stress", &Finding::kind) != 0;
    const bool was_cut_short =
        result.verdict == Verdict::kNotRun && (campaign_.is_stopping() || was_too_short);
    if (was_cut_short || !record(run, result)) {
      std::error_code left_behind;
      std::filesystem::remove_all(folder, left_behind);
      return;
    }
    try {
      shrink_first_hit(result, folder);
    } catch (const std::runtime_error& error) {
      campaign_.print(fmt::format("cannot shrink {}: {}\n", result.id, error.what()));
    }
  }

  // Returns true if one of them is new tonight.
  bool sign_faults(const PlannedCase& planned, CaseResult& result) const {
    principal_finding(result);  // so that there is one
    const bool is_full =
        std::ranges::count_if(campaign_.result().failures, &FailureGroup::hits) >= kMaxGroups;
    bool has_news = false;
    for (Finding& finding : result.findings) {
      if (!is_fault(finding)) continue;
      finding.signature = signature_of(finding, planned.variant.label, planned.test);
      if (is_full && !ledger_.has_evidence_of(finding.signature))
        finding.signature = planned.variant.label + ": further failures";
      has_news = has_news || !ledger_.has_evidence_of(finding.signature);
    }
    return has_news;
  }

  // Returns true if the run is the first hit of its bug, and so keeps its folder.
  bool record(const Rotation::Run& run, CaseResult& result) {
    const PlannedCase& planned = plan_.cases[run.case_index];
    bool is_first_hit = false;
    bool is_first_run = false;
    campaign_.folder().make_paths_relative(result);
    campaign_.update(
        [&] {
          if (is_failure(result.verdict)) is_first_hit = sign_faults(planned, result);
          is_first_run = ledger_.find_case(planned.id)->counts.empty();
          const Ledger::Change change = ledger_.add_run(result, utc_now());
          commit(change);
          if (change.sum->verdict == Verdict::kSkipped) rotation_.retire(run.case_index);
          for (int again = 1; is_first_hit && again <= kConfirmations; ++again)
            rotation_.run_first({run.case_index, run.seed, is_scheduled(planned) ? run.schedule + again : 0});
        },
        /*saves_at_once=*/is_failure(result.verdict) && failed_runs_ < kMaxGroups);
    campaign_.note_verdict(result.verdict);
    ++runs_;
    failed_runs_ += is_failure(result.verdict) ? 1 : 0;

    if (is_first_hit || is_first_run || options_.verbose || result.verdict == Verdict::kNotRun) {
      CaseResult shown = result;
      shown.allocator.clear();  // the id names it
      if (!is_first_hit && is_failure(result.verdict))
        shown.reason = "again " + principal_finding(result).signature;
      campaign_.show(shown, is_first_hit ? Shown::kWhole : Shown::kBriefly);
    }
    return is_first_hit;
  }

  // The hit is on record by now, so a shrinker that is killed or comes to nothing loses nothing.
  void shrink_first_hit(CaseResult& result, const std::filesystem::path& folder) {
    const double left_seconds =
        static_cast<double>(campaign_.stop_at_ns - std::min(now_ns(), campaign_.stop_at_ns)) / 1e9;
    const double budget_seconds = std::min(options_.shrink_seconds, left_seconds * kShrinkShareOfTimeLeft);
    const auto replay_file = result.files.find("replay");
    if (replay_file == result.files.end() || budget_seconds == 0) return;
    const Replay replay = read_replay(campaign_.folder().path() / replay_file->second);
    if (!can_shrink(replay)) return;

    const auto shrunk = shrink({replay, folder, budget_seconds, /*jobs=*/1}, campaign_);
    if (!shrunk) return;

    Finding& finding = principal_finding(result);
    finding.reproducer = folder / "shrunk.test";
    finding.steps = readable_steps(*shrunk);
    write_file(finding.reproducer, shrunk_test(*shrunk));
    campaign_.print(fmt::format("shrunk    {} to {} operations{}: {}\n", finding.signature,
                                shrunk->replay.script.size(), shrunk->is_flaky() ? ", flaky" : "",
                                rerun_of_shrunk(*shrunk, finding.reproducer)));
    campaign_.folder().make_paths_relative(result);
    campaign_.update([&] {
      commit(ledger_.replace_evidence(finding, {{"shrunk_test", finding.reproducer}}));
    });
  }

  void commit(const Ledger::Change& change) {
    if (history_ != nullptr) history_->record(change, {earlier_.seed, rotation_.next_run(), spent_seconds()});
  }

  double spent_seconds() const { return earlier_.spent_seconds + seconds_since(start_ns_); }

  const NightPlan& plan_;
  Campaign& campaign_;
  const Options& options_;
  History* const history_;
  const NightProgress earlier_;
  const uint64_t start_ns_;

  // These only within campaign_.update().
  Ledger ledger_;
  Rotation rotation_;
  Guide guide_;
  double guides_lead_seconds_ = 0;

  std::atomic<uint64_t> runs_ = 0;
  std::atomic<uint64_t> failed_runs_ = 0;
};

}  // namespace

void soak(const NightPlan& plan, Campaign& campaign, History* history, const NightProgress& earlier,
          uint64_t start_ns) {
  Soak(plan, campaign, history, earlier, start_ns).run();
}

}  // namespace heapstress
