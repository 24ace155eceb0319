#include "suites/nightly/merge.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "reports/history/ledger.hpp"
#include "suites/engine/text.hpp"

namespace heapstress {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxNamedShards = 20;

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
    if (!suites::is_within(source, from_) || !fs::is_regular_file(source)) {
      fmt::print(stderr, "warning: {} is not a file in {}, and is left out\n", path, from_.string());
      path.clear();
    } else {
      path = suites::is_within(source, results_.path()) ? source : copy(source);
    }
  }

  fs::path copy(const fs::path& source) {
    if (to_.empty()) to_ = results_.make_case_folder(from_.filename());
    const fs::path cases = from_ / "cases";
    fs::path target = to_ / source.lexically_relative(suites::is_within(source, cases) ? cases : from_);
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

void check_split(const std::vector<const ResultPart*>& split, Arguments& faults) {
  const uint32_t count = split.front()->result.shard.count;
  std::map<uint32_t, const ResultPart*> by_index;
  for (const ResultPart* part : split) {
    const auto [first, is_first] = by_index.try_emplace(part->result.shard.index, part);
    if (is_first) continue;
    faults.push_back(fmt::format("shard {}/{} is repeated, in {} and {}", first->first, count,
                                 first->second->folder.string(), part->folder.string()));
  }
  for (uint32_t index = 1; index <= count && faults.size() < kMaxNamedShards; ++index) {
    if (!by_index.contains(index)) faults.push_back(fmt::format("shard {}/{} is missing", index, count));
  }
}

}  // namespace

void check_shards(const std::vector<ResultPart>& parts) {
  std::map<std::pair<std::string, uint32_t>, std::vector<const ResultPart*>> splits;
  for (const ResultPart& part : parts) {
    const Shard& shard = part.result.shard;
    if (shard.count != 0) splits[{shard.selection, shard.count}].push_back(&part);
  }
  Arguments messages;
  for (const auto& [key, split] : splits) {
    Arguments faults;
    check_split(split, faults);
    if (faults.empty()) continue;
    const std::string which = fmt::format("of the tests that {} split, ", split.front()->folder.string());
    messages.push_back((splits.size() > 1 ? which : "") + suites::join(faults, ", "));
  }
  if (!messages.empty()) throw FileError("cannot merge: " + suites::join(messages, "; "));
}

void merge_part(ResultPart part, ResultFolder& results) {
  EvidenceMover evidence(part.folder, results);
  if (part.result.nightly) return merge_night(part.result, evidence, results.result());
  for (CaseResult& result : part.result.cases) {
    evidence.move(result);
    results.result().cases.push_back(std::move(result));
  }
}

CaseResult missing_results(const std::string& id, const std::string& cause) {
  return {.id = id, .verdict = Verdict::kError, .reason = "missing: " + cause};
}

}  // namespace heapstress
