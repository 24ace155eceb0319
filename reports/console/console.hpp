#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <mutex>
#include <string>
#include <string_view>

#include "harness/model/result_consumer.hpp"

namespace heapstress {

// Standard output during a run. Any thread may call.
class Console final : public ResultConsumer {
 public:
  Console();
  ~Console() override;

  // One line that is redrawn on a terminal; when piped, a plain line every few seconds.
  void on_status(std::string_view activity, const Counts& so_far) override;

  void on_text(std::string_view text) override;  // as it is, above the progress line
  // One line, and then its findings with their stacks, its seed and its rerun command.
  void on_case(const CaseResult& result, const std::filesystem::path& result_folder) override;

 private:
  std::mutex mutex_;
  const bool on_terminal_;
  bool status_shown_ = false;
  std::atomic<bool> mid_line_ = false;
  const uint64_t start_ns_;
  uint64_t last_line_ns_;
};

}  // namespace heapstress
