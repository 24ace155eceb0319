#include "reports/history/history.hpp"

#include <SQLiteCpp/Database.h>
#include <SQLiteCpp/Transaction.h>
#include <SQLiteCpp/VariadicBind.h>
#include <fmt/format.h>
#include <sqlite3.h>
#include <sys/file.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "harness/base/clock.hpp"
#include "harness/base/errors.hpp"
#include "harness/base/files.hpp"
#include "harness/base/text.hpp"
#include "harness/model/model_json.hpp"

namespace heapstress {
namespace {

constexpr int kApplicationId = 0x48535452;  // "HSTR"
constexpr int kSchemaVersion = 1;
constexpr int kReadWaitMs = 120'000;
constexpr int kWriteWaitMs = 500;
constexpr uint64_t kNsBetweenAttempts = 5'000'000'000;
constexpr std::string_view kWaitingSuffix = ".waiting";
constexpr uintmax_t kSmallestDatabaseBytes = 512;

// `json` holds each row's whole struct, as result.json does. The other columns are there to be queried.
constexpr const char* kSchema = R"(
  CREATE TABLE nights (
    id INTEGER PRIMARY KEY, started TEXT NOT NULL, host TEXT NOT NULL, command_line TEXT NOT NULL,
    plan TEXT NOT NULL, folder TEXT NOT NULL, seed INTEGER NOT NULL, next_run INTEGER NOT NULL DEFAULT 0,
    spent_seconds REAL NOT NULL DEFAULT 0, finished INTEGER NOT NULL DEFAULT 0);
  CREATE TABLE cases (
    night INTEGER NOT NULL REFERENCES nights, case_id TEXT NOT NULL, allocator TEXT NOT NULL,
    build_id TEXT NOT NULL, verdict TEXT NOT NULL, runs INTEGER NOT NULL, failed_runs INTEGER NOT NULL,
    json TEXT NOT NULL, UNIQUE (case_id, night));
  CREATE TABLE failures (
    night INTEGER NOT NULL REFERENCES nights, signature TEXT NOT NULL, state TEXT NOT NULL,
    build_id TEXT NOT NULL, hits INTEGER NOT NULL, attempts INTEGER NOT NULL,
    json TEXT NOT NULL, UNIQUE (signature, night));
  CREATE INDEX fixes ON failures (signature) WHERE state = 'fixed';
)";

// SQLite's integers are signed; the bits are kept.
int64_t stored(uint64_t number) { return static_cast<int64_t>(number); }

template <typename... Values>
SQLite::Statement prepare(SQLite::Database& database, const char* sql, const Values&... values) {
  SQLite::Statement statement(database, sql);
  SQLite::bind(statement, values...);
  return statement;
}

template <typename Model>
std::vector<Model> read_models(SQLite::Statement query) {
  std::vector<Model> models;
  while (query.executeStep()) models.push_back(decode_json_text<Model>(query.getColumn(0).getString()));
  return models;
}

void add_open_episodes(const std::map<std::string, Episode>& episodes, RunResult& night) {
  Ledger ledger(night);
  for (const auto& [signature, episode] : episodes) {
    FailureGroup failure = carried_over(episode);
    const auto is_tonights = [&](const std::string& case_id) { return ledger.find_case(case_id) != nullptr; };
    if (!ledger.has_evidence_of(signature) &&
        std::none_of(failure.cases.begin(), failure.cases.end(), is_tonights))
      continue;
    std::erase_if(failure.seeds, [&](const FailingSeed& seed) { return !is_tonights(seed.case_id); });
    ledger.add_failure(failure).first_build_id = failure.first_build_id;
  }
}

}  // namespace

// Returns false, having changed nothing, if the file stayed locked.
template <typename Body>
bool History::transact(bool writes, int wait_ms, const Body& body) {
  try {
    if (!database_) {
      std::filesystem::create_directories(file_.parent_path());
      database_ =
          std::make_unique<SQLite::Database>(file_.string(), SQLite::OPEN_READWRITE | SQLite::OPEN_CREATE);
    }
    database_->setBusyTimeout(wait_ms);
    // Taking the write lock first lets a second run wait its turn, where an upgrade would fail at once.
    SQLite::Transaction transaction(
        *database_, writes ? SQLite::TransactionBehavior::IMMEDIATE : SQLite::TransactionBehavior::DEFERRED);
    body();
    transaction.commit();
    return true;
  } catch (const std::runtime_error& error) {
    const auto* refusal = dynamic_cast<const SQLite::Exception*>(&error);
    if (refusal != nullptr && refusal->getErrorCode() == SQLITE_BUSY) return false;
    throw FileError(fmt::format("cannot use the history {}: {}", file_.string(), error.what()));
  }
}

template <typename Body>
void History::read(const Body& body) {
  std::error_code absent;
  const bool is_new = std::filesystem::file_size(file_, absent) == 0 || absent;
  if (!transact(is_new, kReadWaitMs, body)) {
    throw FileError(
        fmt::format("cannot use the history {}: another program keeps it locked", file_.string()));
  }
}

template <typename Body>
bool History::write(const Body& body) {
  const int64_t id_before = night_id_;
  is_behind_ = !transact(true, kWriteWaitMs, [&] {
    if (night_id_ == 0) {
      prepare(*database_,
              "INSERT INTO nights (started, host, command_line, plan, folder, seed) VALUES (?,?,?,?,'',?)",
              night_->started, night_->host, night_->command_line, plan_, stored(progress_.seed))
          .exec();
      night_id_ = database_->getLastInsertRowid();
    }
    body();
    prepare(*database_,
            "UPDATE nights SET plan = ?, folder = ?, next_run = ?, spent_seconds = ? WHERE id = ?", plan_,
            folder_.string(), stored(progress_.next_run), progress_.spent_seconds, night_id_)
        .exec();
  });
  if (is_behind_) night_id_ = id_before;
  return !is_behind_;
}

History::History(const std::filesystem::path& file) : file_(std::filesystem::absolute(file)) {
  read([&] { check_or_create(); });
  take_in_waiting_nights();
}

History::~History() = default;

void History::check_or_create() {
  const auto number = [&](const char* sql) { return database_->execAndGet(sql).getInt(); };
  const uintmax_t bytes = std::filesystem::file_size(file_);
  if (bytes > 0 && bytes < kSmallestDatabaseBytes) throw FileError("file is not a database");
  if (number("PRAGMA application_id") == 0 && number("SELECT count(*) FROM sqlite_master") == 0) {
    database_->exec(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}; {}", kApplicationId,
                                kSchemaVersion, kSchema));
  }
  if (number("PRAGMA application_id") != kApplicationId) throw FileError("it is another program's database");
  if (const int version = number("PRAGMA user_version"); version != kSchemaVersion) {
    throw FileError(fmt::format("it has schema version {}, from a newer heapstress; this one reads {}",
                                version, kSchemaVersion));
  }
  if (database_->execAndGet("PRAGMA quick_check(1)").getString() != "ok") throw FileError("it is damaged");
  read_episodes();
}

void History::begin_night(RunResult& night, const std::string& plan, const std::filesystem::path& folder,
                          const NightProgress& progress, int64_t resumed_id) {
  night_ = &night;
  plan_ = plan;
  folder_ = folder;
  night_id_ = resumed_id;
  is_behind_ = true;
  record({}, progress);
}

std::optional<UnfinishedNight> History::find_unfinished(const std::string& plan) {
  std::optional<UnfinishedNight> found;
  read([&] {
    auto row = prepare(*database_, "SELECT * FROM nights WHERE plan = ? ORDER BY id DESC LIMIT 1", plan);
    if (!row.executeStep() || row.getColumn("finished").getInt() != 0) return;
    UnfinishedNight& night = found.emplace();
    night.id = row.getColumn("id").getInt64();
    night.folder = row.getColumn("folder").getString();
    night.progress = {static_cast<uint64_t>(row.getColumn("seed").getInt64()),
                      static_cast<uint64_t>(row.getColumn("next_run").getInt64()),
                      row.getColumn("spent_seconds").getDouble()};
    night.sums.started = row.getColumn("started").getString();
    night.sums.cases =
        read_models<CaseResult>(prepare(*database_, "SELECT json FROM cases WHERE night = ?", night.id));
    night.sums.failures =
        read_models<FailureGroup>(prepare(*database_, "SELECT json FROM failures WHERE night = ?", night.id));
  });
  return found;
}

std::map<int64_t, std::string> History::plans_starting_with(const std::string& start) {
  std::map<int64_t, std::string> plans;
  read([&] {
    auto rows =
        prepare(*database_, "SELECT id, plan FROM nights WHERE finished AND instr(plan, ?) = 1", start);
    while (rows.executeStep()) plans[rows.getColumn(0).getInt64()] = rows.getColumn(1).getString();
  });
  return plans;
}

std::map<std::string, Episode> History::read_episodes() {
  // A replaced row gets a new rowid, so that is the order in which runs that overlapped last spoke.
  constexpr const char* kSinceLastFix = R"(
    SELECT json FROM failures AS seen WHERE night != ?1 AND rowid > (
      SELECT coalesce(max(rowid), 0) FROM failures
      WHERE signature = seen.signature AND state = 'fixed' AND night != ?1)
    ORDER BY rowid)";
  std::map<std::string, Episode> episodes;
  for (FailureGroup& failure : read_models<FailureGroup>(prepare(*database_, kSinceLastFix, night_id_))) {
    if (failure.hits > 0 || episodes.contains(failure.signature))
      episodes[failure.signature].push_back(failure);
  }
  return episodes;
}

void History::add_open_failures(RunResult& night) {
  read([&] { add_open_episodes(read_episodes(), night); });
}

std::optional<CaseResult> History::last_sum(const std::string& case_id) {
  std::vector<CaseResult> sums;
  read([&] {
    sums = read_models<CaseResult>(prepare(*database_, R"(
      SELECT json FROM cases JOIN nights ON id = night WHERE case_id = ? AND finished ORDER BY night DESC LIMIT 1)",
                                           case_id));
  });
  return sums.empty() ? std::nullopt : std::optional(sums.front());
}

void History::record(const Ledger::Change& change, const NightProgress& progress) {
  progress_ = progress;
  if (is_behind_ && now_ns() < next_attempt_ns_) return;
  const bool was_written = write([&] {
    if (!is_behind_) {
      store(*change.sum);
      for (const FailureGroup* failure : change.failures) store(*failure);
      return;
    }
    for (const CaseResult& sum : night_->cases) {
      if (!sum.counts.empty()) store(sum);
    }
    for (const FailureGroup& failure : night_->failures) {
      if (failure.attempts > 0 && failure.state != FailureState::kFixed) store(failure);
    }
  });
  if (!was_written) next_attempt_ns_ = now_ns() + kNsBetweenAttempts;
}

bool History::end_night(bool finished) {
  RunResult& night = *night_;
  return write([&] {
    night.trends.clear();
    auto episodes = read_episodes();
    add_open_episodes(episodes, night);
    std::erase_if(night.failures, [&](const FailureGroup& failure) {
      return failure.hits == 0 && !episodes.contains(failure.signature);
    });
    for (FailureGroup& failure : night.failures) {
      failure.state = state_of(failure, episodes[failure.signature]);
      // A night that may be resumed can still see it.
      if (finished || failure.state != FailureState::kFixed) store(failure);
    }
    // An earlier merge may have stored a case for a missing shard, which has since arrived.
    prepare(*database_, "DELETE FROM cases WHERE night = ?", night_id_).exec();
    for (const CaseResult& sum : night.cases) store(sum);
    add_trends(night);
    prepare(*database_, "UPDATE nights SET finished = ? WHERE id = ?", finished ? 1 : 0, night_id_).exec();
  });
}

std::filesystem::path History::leave_for_later(bool finished) {
  const std::string text =
      json_text({{"format", 1},
                 {"id", night_id_},
                 {"plan", plan_},
                 {"folder", folder_.string()},
                 {"progress", {progress_.seed, progress_.next_run, progress_.spent_seconds}},
                 {"finished", finished},
                 {"night", encode_json(*night_)}});
  std::string file =
      fmt::format("{}.{}-{}{}", file_.string(), night_->started, digest_of(text), kWaitingSuffix);
  write_file(file, text);
  return file;
}

void History::take_in_waiting_nights() {
  std::set<std::filesystem::path> files;  // and so by date
  for (const auto& entry : std::filesystem::directory_iterator(file_.parent_path())) {
    const std::string name = entry.path();
    if (name.starts_with(file_.string() + ".") && name.ends_with(kWaitingSuffix)) files.insert(name);
  }
  for (const std::filesystem::path& file : files) {
    // Of two programs that come at once, one gets the lock, and the other finds the file locked or gone.
    const std::unique_ptr<FILE, int (*)(FILE*)> lock(std::fopen(file.c_str(), "r+e"), std::fclose);
    if (!lock || (flock(fileno(lock.get()), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) || !exists(file))
      continue;
    const Json waiting = parse_json(read_file(file));
    auto night = decode_json<RunResult>(waiting.at("night"));
    night_ = &night;
    night_id_ = waiting.at("id");
    plan_ = waiting.at("plan");
    folder_ = waiting.at("folder").get<std::string>();
    progress_ = {waiting.at("progress").at(0), waiting.at("progress").at(1), waiting.at("progress").at(2)};
    const bool was_written = end_night(waiting.at("finished"));
    night_ = nullptr;
    night_id_ = 0;
    if (!was_written) return;
    std::filesystem::remove(file);
  }
}

void History::add_trends(RunResult& night) {
  auto query = prepare(*database_, R"(
    SELECT started, json FROM cases JOIN nights ON id = night
    WHERE case_id = ? AND night <= ? AND verdict = 'passed' ORDER BY night DESC LIMIT ?)");
  for (const CaseResult& sum : night.cases) {
    if (sum.verdict != Verdict::kPassed) continue;
    query.reset();
    SQLite::bind(query, sum.id, night_id_, stored(kTrendNights + 1));
    std::vector<NightOfCase> nights;
    while (query.executeStep()) {
      nights.insert(nights.begin(), {query.getColumn(0).getString(),
                                     decode_json_text<CaseResult>(query.getColumn(1).getString())});
    }
    for (Trend& trend : trends_of(nights)) night.trends.push_back(std::move(trend));
  }
}

void History::store(const CaseResult& sum) {
  prepare(*database_, "REPLACE INTO cases VALUES (?,?,?,?,?,?,?,?)", night_id_, sum.id, sum.allocator,
          sum.build_id, std::string(name_of(sum.verdict)), stored(count_in(sum.counts, "runs")),
          stored(count_in(sum.counts, "failed_runs")), encode_json_text(sum))
      .exec();
}

void History::store(const FailureGroup& failure) {
  prepare(*database_, "REPLACE INTO failures VALUES (?,?,?,?,?,?,?)", night_id_, failure.signature,
          std::string(name_of(failure.state)), failure.build_id, stored(failure.hits),
          stored(failure.attempts), encode_json_text(failure))
      .exec();
}

}  // namespace heapstress
