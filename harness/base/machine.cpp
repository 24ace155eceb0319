#include "harness/base/machine.hpp"

#include <sched.h>
#include <sys/resource.h>

#include <algorithm>
#include <fstream>
#include <optional>

#include "harness/base/text.hpp"
#include "harness/base/units.hpp"

namespace heapstress {
namespace {

namespace fs = std::filesystem;

// The number after the word `label`, or with no label the file's first word. "max" and -1 are no number.
std::optional<uint64_t> read_figure(const fs::path& path, std::string_view label = "") {
  std::ifstream file(path);
  for (std::string word; word != label && file >> word;) continue;
  int64_t figure = 0;
  return file >> figure && figure >= 0 ? std::optional<uint64_t>(figure) : std::nullopt;
}

// This process's control groups for one controller, and all above them. In a container only some exist.
std::vector<fs::path> control_groups(const fs::path& root, std::string_view controller) {
  std::vector<fs::path> folders;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const auto fields = split(line, ':');  // ID:CONTROLLERS:PATH, without controllers in version 2
    if (fields.size() < 3 ||
        (!fields[1].empty() && std::ranges::count(split(fields[1], ','), controller) == 0))
      continue;
    folders.push_back(root / "sys/fs/cgroup" / (fields[1].empty() ? "" : controller));
    for (const fs::path& part : fs::path(fields[2]).relative_path()) folders.push_back(folders.back() / part);
  }
  return folders;
}

uint64_t memory_limit_bytes(const fs::path& group) {
  return std::min(read_figure(group / "memory.max").value_or(UINT64_MAX),
                  read_figure(group / "memory.limit_in_bytes").value_or(UINT64_MAX));
}

}  // namespace

unsigned usable_cores(const fs::path& root) {
  cpu_set_t allowed;
  uint64_t cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
  const auto limit_to = [&](std::optional<uint64_t> quota_us, std::optional<uint64_t> period_us) {
    if (quota_us && period_us > 0U)
      cores = std::clamp<uint64_t>((*quota_us + *period_us - 1) / *period_us, 1, cores);
  };
  for (const fs::path& group : control_groups(root, "cpu")) {
    limit_to(read_figure(group / "cpu.cfs_quota_us"), read_figure(group / "cpu.cfs_period_us"));
    if (const auto quota_us = read_figure(group / "cpu.max")) {
      limit_to(quota_us, read_figure(group / "cpu.max", std::to_string(*quota_us)));
    }
  }
  return cores;
}

uint64_t usable_memory_bytes(const fs::path& root) {
  uint64_t bytes = read_figure(root / "proc/meminfo", "MemTotal:").value_or(0) * kKiB;
  for (const fs::path& group : control_groups(root, "memory"))
    bytes = std::min(bytes, memory_limit_bytes(group));
  return bytes;
}

uint64_t free_memory_bytes(const fs::path& root) {
  uint64_t bytes = read_figure(root / "proc/meminfo", "MemAvailable:").value_or(0) * kKiB;
  for (const fs::path& group : control_groups(root, "memory")) {
    const uint64_t limit_bytes = memory_limit_bytes(group);
    if (limit_bytes > 1024 * kGiB) continue;
    const uint64_t used_bytes = read_figure(group / "memory.stat", "anon").value_or(0) +
                                read_figure(group / "memory.stat", "total_rss").value_or(0);
    bytes = std::min(bytes, limit_bytes - std::min(limit_bytes, used_bytes));
  }
  return bytes;
}

std::string memory_rationing() {
  constexpr uint64_t kNeverOvercommit = 2;
  rlimit limit{};
  if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) return "'ulimit -v'";
  if (getrlimit(RLIMIT_DATA, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) return "'ulimit -d'";
  return read_figure("/proc/sys/vm/overcommit_memory") == kNeverOvercommit ? "vm.overcommit_memory=2" : "";
}

}  // namespace heapstress
