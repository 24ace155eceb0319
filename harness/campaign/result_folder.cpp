#include "harness/campaign/result_folder.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>

#include <cstring>
#include <ctime>

#include "harness/base/errors.hpp"
#include "harness/model/run_result.hpp"

namespace heapstress {
namespace {

namespace fs = std::filesystem;

// result.json comes last, as it vouches for the others.
constexpr const char* kNamesOfARun[] = {"cases",      "tasks", "junit.xml", "report.html", "certificate.json",
                                        "result.json"};

[[noreturn]] void refuse_folder(const fs::path& folder, std::string_view cause) {
  throw FileError(fmt::format("cannot use the result folder {}: {}", folder.string(), cause));
}

bool make_folder(const fs::path& folder) {
  std::error_code error;
  const bool created = fs::create_directories(folder, error);
  if (error) refuse_folder(folder, error.message());
  return created;
}

fs::path make_dated_folder() {
  const std::time_t now = std::time(nullptr);
  char stamp[32];
  std::strftime(stamp, sizeof stamp, "%Y%m%d-%H%M%S", std::localtime(&now));
  const std::string first = fs::absolute("heapstress-out") / stamp;
  fs::path folder = first;
  for (int number = 2; !make_folder(folder); ++number) folder = fmt::format("{}-{}", first, number);
  return folder;
}

Descriptor open_folder(const fs::path& folder) {
  return Descriptor(open(folder.c_str(), O_RDONLY | O_CLOEXEC));
}

// A file system without locks is no reason to refuse.
bool lock_folder(const Descriptor& folder) {
  return flock(folder.number(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

bool is_taken(const fs::path& path) { return fs::exists(fs::symlink_status(path)); }

void move_run(const fs::path& from, const fs::path& to) {
  std::error_code absent;
  for (const char* name : kNamesOfARun) fs::rename(from / name, to / name, absent);
}

constexpr size_t kMaxFolderNameLength = 100;

std::string safe_folder_name(const std::string& case_id) {
  std::string name = case_id.substr(case_id.size() - std::min(case_id.size(), kMaxFolderNameLength));
  for (char& letter : name) {
    if (std::isalnum(static_cast<unsigned char>(letter)) == 0 && letter != '-' && letter != '.') letter = '_';
  }
  return name.empty() || name[0] == '.' || name[0] == '-' ? "_" + name : name;
}

void make_relative(std::string& path, const std::filesystem::path& folder) {
  const std::string prefix = folder / "";
  if (path.starts_with(prefix)) path.erase(0, prefix.size());
}

}  // namespace

ResultFolder::ResultFolder(const std::string& out, bool resuming) {
  created_ = out.empty() || make_folder(out);
  path_ = fs::canonical(out.empty() ? make_dated_folder() : fs::path(out));
  if (access(path_.c_str(), W_OK) != 0) refuse_folder(path_, std::strerror(errno));
  lock_ = open_folder(path_);
  if (!lock_folder(lock_)) refuse_folder(path_, "another run is using it");
  if (holds_a_result(path_)) {
    if (!resuming) set_earlier_run_aside();
    return;
  }
  for (const char* name : kNamesOfARun) {
    if (is_taken(path_ / name))
      refuse_folder(path_, fmt::format("its '{}' is not from a heapstress run", name));
  }
}

fs::path ResultFolder::shortest_spelling() const {
  std::string path = path_;
  make_relative(path, fs::current_path());
  return path;
}

std::filesystem::path ResultFolder::make_case_folder(const std::string& case_id) {
  const std::string name = safe_folder_name(case_id);
  const std::lock_guard lock(naming_);
  while (true) {
    const uint64_t use = ++case_folder_uses_[name];
    auto folder = path() / "cases" / (use == 1 ? name : fmt::format("{}-{}", name, use));
    if (std::filesystem::create_directories(folder)) return folder;
  }
}

void ResultFolder::make_paths_relative(CaseResult& result) const {
  for (auto& file : result.files) make_relative(file.second, path());
  for (Finding& finding : result.findings) make_relative(finding.reproducer, path());
}

bool ResultFolder::can_make_default() {
  std::error_code read_only;
  fs::create_directory("heapstress-out", read_only);
  return access("heapstress-out", W_OK) == 0;
}

bool ResultFolder::is_in_use(const fs::path& folder) { return !lock_folder(open_folder(folder)); }

void ResultFolder::set_earlier_run_aside() {
  int number = 1;
  while (!make_folder(set_aside_ = path_ / "earlier" / std::to_string(number))) ++number;
  move_run(path_, set_aside_);
}

void ResultFolder::undo() {
  std::error_code not_empty;
  for (const char* name : kNamesOfARun) fs::remove_all(path_ / name, not_empty);
  if (!set_aside_.empty()) {
    move_run(set_aside_, path_);
    fs::remove(set_aside_, not_empty);
    fs::remove(set_aside_.parent_path(), not_empty);
  }
  if (created_) fs::remove(path_, not_empty);
}

}  // namespace heapstress
