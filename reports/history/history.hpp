#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "harness/model/run_result.hpp"
#include "reports/history/ledger.hpp"

namespace SQLite {
class Database;
}

namespace heapstress {

// One failure's groups from the nights since it was last fixed, oldest first.
using Episode = std::vector<FailureGroup>;

// The failure as a new night starts with it: without hits, and with the seeds that last showed it.
FailureGroup carried_over(const Episode& earlier);

FailureState state_of(const FailureGroup& tonight, const Episode& earlier);

constexpr size_t kTrendNights = 14;       // earlier ones
constexpr size_t kFewestTrendNights = 5;  // with fewer, no change is flagged

struct NightOfCase {
  std::string night;
  CaseResult sum;
};

// Throughput and pause times of one case, from its nights: oldest first, and ending with tonight.
std::vector<Trend> trends_of(const std::vector<NightOfCase>& nights);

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
//
// A lock that another program holds, as an sqlite3 shell may for hours, costs no result: what cannot be
// written now is written with a later record, or at the end, or by the next program to open the history.
class History {
 public:
  // Makes the file if it is missing. One that is damaged, foreign or newer is refused, and left untouched.
  explicit History(const std::filesystem::path& file);
  ~History();

  // `night` must outlive this object. `plan` is a fingerprint of what it runs.
  void begin_night(RunResult& night, const std::string& plan, const std::filesystem::path& folder,
                   const NightProgress& progress, int64_t resumed_id = 0);
  std::optional<UnfinishedNight> find_unfinished(const std::string& plan);       // the latest
  std::map<int64_t, std::string> plans_starting_with(const std::string& start);  // of finished nights, by id

  // Adds, without hits, the failures that are not fixed and that one of the night's cases has shown.
  void add_open_failures(RunResult& night);
  // The sum of that case from the latest finished night that has one.
  std::optional<CaseResult> last_sum(const std::string& case_id);
  void record(const Ledger::Change& change, const NightProgress& progress);
  // Gives the night's failures their states, adds its trends, and stores all of it. False if the file is
  // locked.
  bool end_night(bool finished);
  // For when end_night has failed for too long. Returns the file, beside the history, that holds the night.
  std::filesystem::path leave_for_later(bool finished);

 private:
  template <typename Body>
  bool transact(bool writes, int wait_ms, const Body& body);
  template <typename Body>
  void read(const Body& body);
  template <typename Body>
  bool write(const Body& body);
  void take_in_waiting_nights();
  void check_or_create();
  std::map<std::string, Episode> read_episodes();
  void add_trends(RunResult& night);
  void store(const CaseResult& sum);
  void store(const FailureGroup& failure);

  const std::filesystem::path file_;
  std::unique_ptr<SQLite::Database> database_;

  RunResult* night_ = nullptr;
  std::string plan_;
  std::filesystem::path folder_;
  NightProgress progress_;
  int64_t night_id_ = 0;   // zero until it has a row
  bool is_behind_ = true;  // so the next write stores all of the night
  uint64_t next_attempt_ns_ = 0;
};

}  // namespace heapstress
