#include "reports/history/ledger.hpp"

#include <algorithm>

namespace heapstress {
namespace {

constexpr int kSeedsKeptEachNight = 3;

int severity(const CaseResult& result) {
  // A run that something else stopped may have been the one to fail, and passes do not make up for it.
  const bool was_stopped = result.verdict == Verdict::kNotRun && count_in(result.counts, "stopped_runs") > 0;
  const Verdict verdict = was_stopped ? Verdict::kPassed : result.verdict;
  constexpr Verdict kMildestFirst[] = {Verdict::kNotRun,   Verdict::kSkipped, Verdict::kPassed,
                                       Verdict::kFlaky,    Verdict::kFailed,  Verdict::kCrashed,
                                       Verdict::kTimedOut, Verdict::kError};
  return 2 * (std::ranges::find(kMildestFirst, verdict) - kMildestFirst) + (was_stopped ? 1 : 0);
}

void add_seed(std::vector<FailingSeed>& seeds, const FailingSeed& more) {
  for (FailingSeed& seed : seeds) {
    if (seed.case_id != more.case_id || seed.seed != more.seed) continue;
    seed.hits += more.hits;
    seed.passes += more.passes;
    return;
  }
  const auto has_hit = [](const FailingSeed& seed) { return seed.hits > 0; };
  if (!has_hit(more) || std::count_if(seeds.begin(), seeds.end(), has_hit) < kSeedsKeptEachNight) {
    seeds.push_back(more);
  }
}

FailureGroup group_of_one_hit(const CaseResult& run, const Finding& finding, const std::string& now) {
  return {.signature = finding.signature,
          .message = finding.message,
          .first_seen = now,
          .last_seen = now,
          .first_build_id = run.build_id,
          .hits = 1,
          .case_id = run.id,
          .rerun = run.rerun,
          .build_id = run.build_id,
          .cases = {run.id},
          .seeds = {{.case_id = run.id, .seed = run.seed, .hits = 1}}};
}

}  // namespace

Ledger::Ledger(RunResult& night) : night_(night) {
  for (size_t place = 0; place < night.cases.size(); ++place) case_places_[night.cases[place].id] = place;
  for (size_t place = 0; place < night.failures.size(); ++place) {
    failure_places_[night.failures[place].signature] = place;
  }
}

Ledger::Change Ledger::add_run(CaseResult run, const std::string& now) {
  if (run.verdict == Verdict::kNotRun)
    run.counts = {{std::ranges::count(run.findings, "no-stress", &Finding::kind) != 0 ? "untested_runs"
                                                                                      : "stopped_runs",
                   1}};
  if (run.verdict != Verdict::kSkipped && run.verdict != Verdict::kNotRun) run.counts["runs"] = 1;
  if (!is_failure(run.verdict)) {
    run.findings.clear();
    drop_repeated_evidence(run);
    const CaseResult& sum = add_sum(run);
    if (run.verdict != Verdict::kPassed) return {&sum};
    return {&sum, count_pass(run.id, run.seed)};
  }
  std::map<std::string, FailureGroup> hits;
  for (const Finding& finding : run.findings) {
    if (!finding.signature.empty()) hits.try_emplace(finding.signature, group_of_one_hit(run, finding, now));
  }
  run.counts["failed_runs"] = 1;
  run.reason = principal_finding(run).signature;
  drop_repeated_evidence(run);
  Change change{&add_sum(std::move(run))};
  for (const auto& [signature, hit] : hits) add_failure(hit);
  for (const auto& [signature, hit] : hits)
    change.failures.push_back(&night_.failures[failure_places_.at(signature)]);
  return change;
}

std::vector<const FailureGroup*> Ledger::count_pass(const std::string& case_id, uint64_t seed) {
  std::vector<const FailureGroup*> changed;
  for (FailureGroup& failure : night_.failures) {
    if (!failure.cases.contains(case_id)) continue;
    ++failure.attempts;
    for (FailingSeed& failing : failure.seeds)
      failing.passes += failing.case_id == case_id && failing.seed == seed;
    changed.push_back(&failure);
  }
  return changed;
}

Ledger::Change Ledger::replace_evidence(const Finding& finding,
                                        const std::map<std::string, std::string>& files) {
  const FailureGroup& failure = night_.failures[failure_places_.at(finding.signature)];
  CaseResult& sum = night_.cases[case_places_.at(failure.case_id)];
  for (Finding& kept : sum.findings) {
    if (kept.signature == finding.signature) kept = finding;
  }
  sum.files.insert(files.begin(), files.end());
  return {&sum};
}

void Ledger::drop_repeated_evidence(CaseResult& sum) const {
  std::erase_if(sum.findings, [&](const Finding& finding) { return has_evidence_of(finding.signature); });
  if (std::ranges::any_of(sum.findings, [](const Finding& finding) { return !finding.signature.empty(); }))
    return;
  sum.findings.clear();
  sum.files.clear();
  sum.output.clear();
}

CaseResult& Ledger::add_sum(CaseResult more) {
  const auto [place, is_first] = case_places_.try_emplace(more.id, night_.cases.size());
  if (is_first) return night_.cases.emplace_back(std::move(more));

  CaseResult& sum = night_.cases[place->second];
  if (more.selected != false) sum.selected.reset();
  if (severity(more) > severity(sum) || (sum.counts.empty() && !more.counts.empty())) {
    sum.verdict = more.verdict;
    sum.reason = more.reason;
    sum.seed = more.seed;
    sum.rerun = more.rerun;
    sum.output = more.output;
    sum.build_id = more.build_id;
    sum.identity = more.identity;
    sum.environment = more.environment;
  }
  sum.seconds += more.seconds;
  sum.peak_resident_bytes = std::max(sum.peak_resident_bytes, more.peak_resident_bytes);
  if (more.counts.contains(kKeptSeedCount)) sum.counts.erase(kKeptSeedCount);
  add_counts(sum.counts, more.counts);
  // Each bug's run keeps its files, the later ones under numbered roles.
  for (const auto& [role, file] : more.files) {
    std::string free_role = role;
    for (int number = 2; !sum.files.try_emplace(free_role, file).second; ++number) {
      free_role = role.substr(0, role.find('.')) + "." + std::to_string(number);
    }
  }
  sum.findings.insert(sum.findings.end(), more.findings.begin(), more.findings.end());
  return sum;
}

FailureGroup& Ledger::add_failure(const FailureGroup& more) {
  const auto [place, is_first] = failure_places_.try_emplace(more.signature, night_.failures.size());
  FailureGroup& sum = is_first ? night_.failures.emplace_back(more) : night_.failures[place->second];
  if (!is_first) {
    if (sum.hits == 0 && more.hits > 0) {
      sum.message = more.message;
      sum.case_id = more.case_id;
      sum.rerun = more.rerun;
    }
    sum.first_seen = std::min(sum.first_seen, more.first_seen);
    sum.last_seen = std::max(sum.last_seen, more.last_seen);
    sum.hits += more.hits;
    sum.cases.insert(more.cases.begin(), more.cases.end());
    for (const FailingSeed& seed : more.seeds) add_seed(sum.seeds, seed);
  }
  count_attempts(sum);
  return sum;
}

bool Ledger::has_evidence_of(const std::string& signature) const {
  const auto place = failure_places_.find(signature);
  return place != failure_places_.end() && night_.failures[place->second].hits > 0;
}

const CaseResult* Ledger::find_case(const std::string& id) const {
  const auto place = case_places_.find(id);
  return place != case_places_.end() ? &night_.cases[place->second] : nullptr;
}

void Ledger::count_attempts(FailureGroup& failure) const {
  // A run that failed in another way may have ended before this bug could show, and says nothing of it.
  failure.attempts = failure.hits;
  for (const std::string& id : failure.cases) {
    if (const CaseResult* sum = find_case(id)) {
      failure.attempts += count_in(sum->counts, "runs") - count_in(sum->counts, "failed_runs");
      failure.build_id = sum->build_id;
    }
  }
}

}  // namespace heapstress
