#include "harness/supervise/process_table.hpp"

#include <dirent.h>
#include <fcntl.h>

#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>

#include "harness/supervise/descriptor.hpp"

namespace heapstress {
namespace {

// FOLDER/ID/stat reads "ID (NAME) STATE PARENT ...", and the name may hold anything.
std::optional<ProcessEntry> read_stat(const std::string& folder, pid_t id) {
  const Descriptor file(open((folder + "/" + std::to_string(id) + "/stat").c_str(), O_RDONLY | O_CLOEXEC));
  char text[1024] = {};
  if (!file.is_open() || read(file.number(), text, sizeof text - 1) <= 0) return std::nullopt;
  const char* name_start = std::strchr(text, '(');
  const char* name_end = std::strrchr(text, ')');
  if (name_start == nullptr || name_end == nullptr) return std::nullopt;

  ProcessEntry entry{.id = id, .name = std::string(name_start + 1, name_end)};
  uint64_t resident_pages = 0;
  const int read_fields = std::sscanf(
      name_end,
      ") %c %d %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %" SCNu64,
      &entry.state, &entry.parent, &resident_pages);
  if (read_fields != 3) return std::nullopt;
  entry.resident_bytes = resident_pages * sysconf(_SC_PAGESIZE);
  return entry;
}

std::vector<ProcessEntry> read_all_in(const std::string& folder) {
  std::vector<ProcessEntry> entries;
  DIR* listing = opendir(folder.c_str());
  if (listing == nullptr) return entries;
  while (const dirent* item = readdir(listing)) {
    const pid_t id = std::atoi(item->d_name);
    if (id <= 0) continue;
    if (auto entry = read_stat(folder, id)) entries.push_back(std::move(*entry));
  }
  closedir(listing);
  return entries;
}

}  // namespace

std::optional<ProcessEntry> read_process(pid_t process) { return read_stat("/proc", process); }

std::vector<ProcessEntry> threads_of(pid_t process) {
  return read_all_in("/proc/" + std::to_string(process) + "/task");
}

std::vector<ProcessEntry> descendants_of(pid_t ancestor) {
  std::map<pid_t, std::vector<ProcessEntry>> children;
  for (ProcessEntry& entry : read_all_in("/proc")) children[entry.parent].push_back(std::move(entry));

  std::vector<ProcessEntry> descendants = std::exchange(children[ancestor], {});
  for (size_t visited = 0; visited < descendants.size(); ++visited) {
    const std::vector<ProcessEntry> next = std::exchange(children[descendants[visited].id], {});
    descendants.insert(descendants.end(), next.begin(), next.end());
  }
  return descendants;
}

}  // namespace heapstress
