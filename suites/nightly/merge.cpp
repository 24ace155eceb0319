#include <fmt/format.h>

#include <map>

#include "harness/base/files.hpp"
#include "reports/history/ledger.hpp"
#include "suites/nightly/night.hpp"

namespace heapstress {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxNamedShards = 1000;

// Makes the files that a part's cases name reachable from the result folder.
class EvidenceMover {
 public:
  EvidenceMover(const fs::path& from, ResultFolder& results)
      : from_(fs::weakly_canonical(from)), results_(results) {}

  void move(CaseResult& result) {
    for (auto& file : result.files) move(file.second);
    std::erase_if(result.files, [](const auto& file) { return file.second.empty(); });
    for (Finding& finding : result.findings) move(finding.reproducer);
    results_.make_paths_relative(result);
  }

 private:
  void move(std::string& path) {
    if (path.empty()) return;
    const fs::path source = fs::weakly_canonical(from_ / path);
    // A result folder may come from anywhere, and must not draw this machine's files into a report.
    if (!is_within(source, from_) || !fs::is_regular_file(source)) {
      fmt::print(stderr, "warning: {} is not a file in {}, and is left out\n", path, from_.string());
      path.clear();
    } else {
      path = is_within(source, results_.path()) ? source : copy(source);
    }
  }

  fs::path copy(const fs::path& source) {
    if (to_.empty()) to_ = results_.make_case_folder(from_.filename());
    const fs::path cases = from_ / "cases";
    fs::path target = to_ / source.lexically_relative(is_within(source, cases) ? cases : from_);
    fs::create_directories(target.parent_path());
    fs::copy_file(source, target, fs::copy_options::skip_existing);
    return target;
  }

  const fs::path from_;
  ResultFolder& results_;
  fs::path to_;
};

void merge_night(RunResult& part, EvidenceMover& evidence, RunResult& night) {
  Ledger ledger(night);
  for (CaseResult& sum : part.cases) {
    ledger.drop_repeated_evidence(sum);
    evidence.move(sum);
    ledger.add_sum(std::move(sum));
  }
  for (const FailureGroup& failure : part.failures) {
    FailureGroup& sum = ledger.add_failure(failure);
    if (sum.state == FailureState::kFixed) sum.state = failure.state;  // only if every part agrees
  }
  for (FailureGroup& failure : night.failures) ledger.count_attempts(failure);
}

}  // namespace

std::vector<CaseResult> missing_shards(const std::vector<ResultPart>& parts) {
  // Shards that split different selections are different sets.
  std::map<std::pair<std::string, uint32_t>, std::map<uint32_t, std::string>> splits;
  for (const auto& [folder, result] : parts) {
    const Shard& shard = result.shard;
    if (shard.count == 0) continue;
    const auto [first, is_first] = splits[{shard.selection, shard.count}].try_emplace(shard.index, folder);
    if (is_first) continue;
    throw FileError(fmt::format("cannot merge: shard {}/{} is repeated, in {} and {}", shard.index,
                                shard.count, first->second, folder.string()));
  }
  std::vector<CaseResult> gaps;
  for (const auto& [split, folders] : splits) {
    for (uint32_t index = 1; index <= split.second && gaps.size() < kMaxNamedShards; ++index) {
      if (folders.contains(index)) continue;
      gaps.push_back(
          missing_results(fmt::format("shard {}/{}", index, split.second),
                          fmt::format("no folder has this part of what {} split", folders.begin()->second)));
    }
  }
  return gaps;
}

void merge_part(ResultPart part, Campaign& campaign) {
  EvidenceMover evidence(part.folder, campaign.folder());
  if (part.result.nightly) return merge_night(part.result, evidence, campaign.result());
  for (CaseResult& result : part.result.cases) {
    evidence.move(result);
    campaign.result().cases.push_back(std::move(result));
  }
}

CaseResult missing_results(const std::string& id, const std::string& cause) {
  return {.id = id, .verdict = Verdict::kError, .reason = "missing: " + cause};
}

}  // namespace heapstress
