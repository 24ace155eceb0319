// Taking a hold out of a schedule changes everything after it, so holds cannot be deleted one by one as
// operations are. But taking out the last ones changes nothing before them. Hence:
// 1. Bisect for a hold with which the case fails, and without which it passes. Its site is the suspect.
// 2. Hold threads at that site alone, under other variants of the schedule, until the case fails again. If it
//    does not, the suspect only brought earlier damage to light; start over from another failing variant.
// 3. Bisect again, and then look for a window of a few holds that is enough by itself.
// What a race breaks differs from one schedule to the next, so any failure counts.

#include <fmt/format.h>

#include <algorithm>

#include "harness/base/random.hpp"
#include "suites/shrink/shrinker.hpp"

namespace heapstress {
namespace {

constexpr uint64_t kVariantsForASuspect = 10;
constexpr uint64_t kWindowsForASuspect = 60;

class ScheduleShrinker {
 public:
  ScheduleShrinker(const ShrinkRequest& request, Campaign& campaign)
      : request_(request), campaign_(campaign) {}

  std::optional<ShrunkSchedule> shrink() {
    for (ScheduleChoice choice = schedule_of(request_.replay.spec); !is_done();
         choice = {.variant = next_variant_++}) {
      if (!fails(choice)) continue;
      const Cut cut = cut_after_deciding_hold(choice);
      if (cut.site != 0 && !is_done()) try_site(cut.site);
    }
    for (uint64_t holds = 1; best_ && holds < std::min(hold_count(*best_), kFewHolds); ++holds) {
      ScheduleChoice shorter = *best_;
      shorter.first_hold = shorter.last_hold + 1 - holds;
      fails(shorter);
    }
    std::filesystem::remove_all(request_.folder);
    if (!best_ || best_->last_hold == UINT64_MAX) return std::nullopt;
    return ShrunkSchedule{*best_, trials_};
  }

 private:
  struct Cut {
    uint64_t last_hold = 0;
    uint64_t site = 0;
  };

  bool is_done() const { return is_out_of_time_ || (best_ && hold_count(*best_) <= kFewHolds); }

  bool fails(const ScheduleChoice& choice) {
    constexpr double kStallSeconds = 5;
    is_out_of_time_ = now_ns() >= end_ns_ || campaign_.is_stopping();
    if (is_out_of_time_) return false;
    campaign_.show_status(fmt::format("shrinking the schedule, after {} trials", trials_++));
    std::filesystem::remove_all(request_.folder);
    std::filesystem::create_directories(request_.folder);
    CaseSpec spec = with_schedule(case_of(request_.replay, request_.folder), choice);
    spec.stall_seconds = kStallSeconds;
    const CaseResult result =
        campaign_.run_case(spec, {.folder = request_.folder, .is_trial = true, .stop_at_ns = end_ns_});
    const Finding* failure = deciding_finding(result);
    if (failure == nullptr || (failure->kind == "hang" && request_.replay.finding.kind != "hang"))
      return false;
    last_site_ = count_in(result.counts, "schedule.last_hold_site");
    if (!best_ || hold_count(choice) < hold_count(*best_)) best_ = choice;
    return true;
  }

  // `choice` fails. Short schedules are tried first, since a failure ends its run early.
  Cut cut_after_deciding_hold(ScheduleChoice choice) {
    constexpr uint64_t kGrowth = 8;
    const auto fails_up_to = [&](uint64_t last_hold) {
      choice.last_hold = last_hold;
      return fails(choice);
    };
    uint64_t passing = choice.first_hold - 1;
    if (fails_up_to(passing)) return {};
    uint64_t failing = passing + 1;
    for (; !fails_up_to(failing); failing *= kGrowth) {
      if (is_out_of_time_ || failing > UINT32_MAX) return {};
      passing = failing;
    }
    uint64_t site = last_site_;
    while (failing - passing > 1 && !is_out_of_time_) {
      const uint64_t middle = passing + (failing - passing) / 2;
      const bool has_failed = fails_up_to(middle);
      (has_failed ? failing : passing) = middle;
      if (has_failed) site = last_site_;
    }
    return {failing, site};
  }

  void try_site(uint64_t site) {
    ScheduleChoice choice{.variant = next_variant_++, .only_site = site};
    for (uint64_t tried = 1; !fails(choice); choice.variant = next_variant_++) {
      if (++tried > kVariantsForASuspect) return;
    }
    const uint64_t deciding = cut_after_deciding_hold(choice).last_hold;
    for (uint64_t tried = 0; tried < kWindowsForASuspect && !is_done(); ++tried) {
      choice.last_hold = tried == 0 ? deciding : kFewHolds + random_.below(2 * deciding);
      choice.first_hold = std::max(choice.last_hold, kFewHolds) + 1 - kFewHolds;
      fails(choice);
      choice.variant = next_variant_++;
    }
  }

  const ShrinkRequest& request_;
  Campaign& campaign_;
  const uint64_t end_ns_ = now_ns() + static_cast<uint64_t>(request_.budget_seconds * 1e9);
  uint64_t next_variant_ = schedule_of(request_.replay.spec).variant + 1;
  Random random_{request_.replay.spec.seed};
  uint64_t trials_ = 0;
  bool is_out_of_time_ = false;
  uint64_t last_site_ = 0;
  std::optional<ScheduleChoice> best_;
};

}  // namespace

std::optional<ShrunkSchedule> shrink_schedule(const ShrinkRequest& request, Campaign& campaign) {
  return ScheduleShrinker(request, campaign).shrink();
}

void explain_by_holds(CaseResult& result) {
  const auto is_hold = [](const Finding& finding) { return finding.kind == "hold"; };
  const auto failure = std::ranges::find_if(result.findings, is_fault);
  if (failure == result.findings.end()) return;
  for (const Finding& finding : result.findings) {
    if (!is_hold(finding)) continue;
    failure->steps.push_back(finding.message);
    for (const ThreadStack& stack : finding.stacks)
      failure->stacks.push_back(
          {fmt::format("{}, in step {}", stack.thread, failure->steps.size()), stack.frames});
  }
  std::erase_if(result.findings, is_hold);
}

}  // namespace heapstress
