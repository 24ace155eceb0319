#pragma once

#include <heapstress/plugin.h>

#include <atomic>
#include <filesystem>
#include <optional>

#include "harness/model/case_spec.hpp"
#include "harness/model/operation.hpp"

namespace heapstress {

// The operations of a run whose threads take turns, in a mapped file so that they outlive a crash.
class OperationLog {
 public:
  static constexpr uint64_t kCapacity = 4'000'000;
  static constexpr const char* kFileName = "operations.bin";
  static constexpr const char* kPlanFileName = "plan.json";

  // Also saves the case as it was planned, without which the operations cannot be played.
  OperationLog(const std::filesystem::path& case_folder, const CaseSpec& planned, bool can_hold_cycles);
  ~OperationLog();
  OperationLog(const OperationLog&) = delete;
  OperationLog& operator=(const OperationLog&) = delete;

  void append(const Operation& operation);
  // Notes what the collector did of its own accord during the operation, so that a shrinker can ask for it.
  void note_effects(OpCode done, uint16_t thread, const hs_stats& now);

  uint64_t written_bytes() const { return written_bytes_; }

  // Empty if the run had more than kCapacity operations.
  static std::optional<Script> read(const std::filesystem::path& case_folder);

 private:
  struct Contents;
  Contents* contents_;
  const bool can_hold_cycles_;
  hs_stats known_{};
  std::atomic<uint64_t> written_bytes_ = 0;
};

}  // namespace heapstress
