// Steers a night on instrumented builds towards edges, and pairs of conflicting sites, that it has not
// reached.
//
// The share of findings that were made only once estimates the chance that the next is new (Good, 1953). So a
// run is kept while it is the only one to have reached something, and is varied in proportion to how much.
// Variations that reach the same again use up its weight. Edges are far fewer, and count as much in all.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "harness/base/random.hpp"

namespace heapstress {

struct NightRun {
  size_t case_index = 0;
  uint64_t seed = 0;
  uint64_t schedule = 0;   // a variant, for an instrumented build
  bool is_varied = false;  // it comes from the guide
};

class Guide {
 public:
  explicit Guide(uint64_t seed) : random_(seed) {}

  // `reached` is from take_reached_sites.
  void note(const NightRun& run, const std::string& build_id, std::span<const uint32_t> reached);
  // The seed of a kept run on another schedule, or its case with another seed. Empty if none is kept.
  std::optional<NightRun> vary();
  // The best first, and at most one of each case.
  std::vector<NightRun> best_runs(size_t most) const;

  uint64_t edges() const { return reached_[0]; }
  uint64_t pairs() const { return reached_[1]; }

 private:
  using ByKind = std::array<uint64_t, 2>;  // edges, then pairs
  struct Kept {
    NightRun run;
    ByKind alone{};
  };

  double weight_of(const Kept& kept) const;

  Random random_;
  uint64_t runs_ = 0;
  std::map<uint64_t, Kept> kept_;  // by the run's number, from 1
  // By build and site: the one run that has reached it, or zero if several have.
  std::map<std::string, std::unordered_map<uint32_t, uint64_t>> only_runs_;
  ByKind reached_{}, reached_once_{};
};

}  // namespace heapstress
