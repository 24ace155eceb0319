#pragma once

#include <filesystem>
#include <vector>

#include "harness/campaign/campaign.hpp"

namespace heapstress {

struct ResultPart {
  std::filesystem::path folder;  // absolute
  RunResult result;
};

// A case in error for each shard that is missing. Throws a FileError that names one that is given twice.
std::vector<CaseResult> missing_shards(const std::vector<ResultPart>& parts);

// Adds the part's cases and failures, and copies the files that they name unless those already lie within the
// result folder. The sums of a night are added to those of the same cases.
void merge_part(ResultPart part, Campaign& campaign);

// A case in error that stands for results which should be there and are not.
CaseResult missing_results(const std::string& id, const std::string& cause);

}  // namespace heapstress
