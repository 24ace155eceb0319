#include "harness/replay/trials.hpp"

#include <future>

#include "harness/base/clock.hpp"
#include "harness/replay/replay_file.hpp"
#include "harness/supervise/interrupt.hpp"
#include "harness/supervise/run_case.hpp"

namespace heapstress {

Trials::Trials(std::filesystem::path scratch_folder, std::string finding_kind, double budget_seconds,
               uint32_t width)
    : scratch_folder_(std::move(scratch_folder)),
      finding_kind_(std::move(finding_kind)),
      budget_seconds_(budget_seconds),
      width_(width),
      start_ns_(now_ns()) {
  std::filesystem::create_directories(scratch_folder_);
}

Trials::~Trials() {
  std::error_code ignored;
  std::filesystem::remove_all(scratch_folder_, ignored);
}

double Trials::share_of_budget_spent() const { return seconds_since(start_ns_) / budget_seconds_; }

bool Trials::is_out_of_time() const { return share_of_budget_spent() >= 1 || interrupted(); }

std::vector<Trials::Hit> Trials::run(size_t count, const CaseMaker& make_case, uint64_t stop_at_ns) {
  const auto folder_of = [&](size_t index) { return scratch_folder_ / std::to_string(index); };
  const WorkerSetup setup{.capture_stacks = false,
                          .stop_at_ns = stop_at_ns != 0 ? stop_at_ns : time_at_share_ns(1)};
  std::vector<std::future<CaseResult>> running;
  for (size_t index = 0; index < count; ++index) {
    running.push_back(std::async(std::launch::async, [&, index] {
      std::filesystem::remove_all(folder_of(index));
      std::filesystem::create_directory(folder_of(index));
      return run_case(make_case(index, folder_of(index)), folder_of(index), setup);
    }));
  }
  count_ += count;
  std::vector<Hit> hits;
  for (size_t index = 0; index < count; ++index) {
    CaseResult result = running[index].get();
    const Finding* finding = deciding_finding(result);
    if (finding != nullptr && finding->kind == finding_kind_)
      hits.push_back({index, std::move(result), folder_of(index)});
  }
  return hits;
}

}  // namespace heapstress
