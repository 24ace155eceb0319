#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>

#include "reports/history/failure_state.hpp"
#include "reports/history/ledger.hpp"

namespace SQLite {
class Database;
}

namespace heapstress {

// What it takes to carry on with a night.
struct NightProgress {
  uint64_t seed = 0;
  uint64_t next_run = 0;
  double spent_seconds = 0;
};

struct UnfinishedNight {
  int64_t id = 0;
  std::filesystem::path folder;
  NightProgress progress;
  RunResult sums;  // its start, cases and failures
};

// Nights in an SQLite file, which several processes may share. Each call is one transaction, and throws a
// FileError that names the file and the cause. An object serves one night, and one thread at a time.
class History {
 public:
  // Makes the file if it is missing. One that is damaged, foreign or newer is refused, and left untouched.
  explicit History(const std::filesystem::path& file);
  ~History();

  // `plan` is a fingerprint of what the night runs.
  void begin_night(const RunResult& night, const std::string& plan, const std::filesystem::path& folder,
                   const NightProgress& progress);
  std::optional<UnfinishedNight> find_unfinished(const std::string& plan);  // the latest
  bool has_finished(const std::string& plan);
  void resume_night(int64_t id, const RunResult& night, const std::filesystem::path& folder);

  // Adds, without hits, the failures that are not fixed and that one of the night's cases has shown.
  void add_open_failures(RunResult& night);
  void record(const Ledger::Change& change, const NightProgress& progress);
  // Gives the night's failures their states, adds its trends, and stores all of it.
  void end_night(RunResult& night, bool finished);

 private:
  template <typename Body>
  void transact(const Body& body);
  void check_or_create();
  std::map<std::string, Episode> read_episodes();
  void add_trends(RunResult& night);
  void store(const CaseResult& sum);
  void store(const FailureGroup& failure);

  const std::filesystem::path file_;
  std::unique_ptr<SQLite::Database> database_;
  int64_t night_id_ = 0;
};

}  // namespace heapstress
