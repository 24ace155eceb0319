#pragma once

#include <filesystem>
#include <memory>
#include <string_view>
#include <vector>

#include "harness/model/run_result.hpp"

namespace heapstress {

// A reader of a campaign's stream of results. Any thread may call. Paths in results are relative to `folder`.
class ResultConsumer {
 public:
  virtual ~ResultConsumer() = default;

  virtual void on_status(std::string_view /*activity*/, const Counts& /*so_far*/) {}
  virtual void on_text(std::string_view /*text*/) {}
  virtual void on_case(const CaseResult& /*result*/, const std::filesystem::path& /*folder*/) {}
  // At the end, and also earlier if a campaign must wait for something.
  virtual void on_run(const RunResult& /*run*/, const std::filesystem::path& /*folder*/) {}
};

using ResultConsumers = std::vector<std::unique_ptr<ResultConsumer>>;

}  // namespace heapstress
