#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <vector>

#include "harness/model/case_result.hpp"
#include "harness/model/case_spec.hpp"

namespace heapstress {

// Runs throwaway cases side by side, until a deadline, and looks for one kind of finding.
class Trials {
 public:
  struct Hit {
    size_t index;
    CaseResult result;
    std::filesystem::path folder;  // until the next run
  };
  // Gets the trial's index and its empty folder.
  using CaseMaker = std::function<CaseSpec(size_t, const std::filesystem::path&)>;

  // Makes `scratch_folder`, and removes it at the end.
  Trials(std::filesystem::path scratch_folder, std::string finding_kind, double budget_seconds,
         uint32_t width);
  ~Trials();
  Trials(const Trials&) = delete;
  Trials& operator=(const Trials&) = delete;

  // Runs `count` cases, at most width() of them. Returns those that hit, in order.
  std::vector<Hit> run(size_t count, const CaseMaker& make_case, uint64_t stop_at_ns = 0);

  uint32_t width() const { return width_; }
  uint64_t count() const { return count_; }
  double share_of_budget_spent() const;
  uint64_t time_at_share_ns(double share) const {
    return start_ns_ + static_cast<uint64_t>(share * budget_seconds_ * 1e9);
  }
  bool is_out_of_time() const;

 private:
  const std::filesystem::path scratch_folder_;
  const std::string finding_kind_;
  const double budget_seconds_;
  const uint32_t width_;
  const uint64_t start_ns_;
  uint64_t count_ = 0;
};

}  // namespace heapstress
