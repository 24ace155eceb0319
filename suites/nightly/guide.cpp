#include "suites/nightly/guide.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include "harness/instrumented/coverage.hpp"

namespace heapstress {

void Guide::note(const NightRun& run, const std::string& build_id, std::span<const uint32_t> reached) {
  Kept fresh{run};
  ++runs_;
  auto& only_runs = only_runs_[build_id];
  for (const uint32_t site : reached) {
    const size_t kind = site >= kFirstPairNumber ? 1 : 0;
    const auto [only_run, is_new] = only_runs.try_emplace(site, runs_);
    if (is_new) {
      ++fresh.alone[kind];
      ++reached_[kind];
      ++reached_once_[kind];
    } else if (const auto earlier = kept_.find(std::exchange(only_run->second, 0)); earlier != kept_.end()) {
      --earlier->second.alone[kind];
      --reached_once_[kind];
      if (earlier->second.alone == ByKind{}) kept_.erase(earlier);
    }
  }
  if (fresh.alone != ByKind{}) kept_.emplace(runs_, fresh);
}

double Guide::weight_of(const Kept& kept) const {
  const auto share = [&](size_t kind) {
    return static_cast<double>(kept.alone[kind]) /
           static_cast<double>(std::max<uint64_t>(reached_once_[kind], 1));
  };
  return share(0) + share(1);
}

std::optional<NightRun> Guide::vary() {
  if (kept_.empty()) return std::nullopt;
  const size_t kind = reached_once_[0] == 0 || (reached_once_[1] != 0 && random_.one_in(2)) ? 1 : 0;
  uint64_t left = random_.next() % reached_once_[kind];
  auto chosen = kept_.begin();
  for (; left >= chosen->second.alone[kind]; ++chosen) left -= chosen->second.alone[kind];
  const NightRun& run = chosen->second.run;
  if (random_.one_in(2)) return NightRun{run.case_index, random_.next(), 0, true};
  return NightRun{run.case_index, run.seed, random_.between(1, INT32_MAX), true};
}

std::vector<NightRun> Guide::best_runs(size_t most) const {
  std::multimap<double, NightRun, std::greater<>> by_weight;
  for (const auto& entry : kept_) by_weight.emplace(weight_of(entry.second), entry.second.run);
  std::vector<NightRun> best;
  for (const auto& entry : by_weight) {
    if (best.size() < most && std::ranges::count(best, entry.second.case_index, &NightRun::case_index) == 0)
      best.push_back(entry.second);
  }
  return best;
}

}  // namespace heapstress
