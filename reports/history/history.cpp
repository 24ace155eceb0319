#include "reports/history/history.hpp"

#include <SQLiteCpp/Database.h>
#include <SQLiteCpp/Transaction.h>
#include <SQLiteCpp/VariadicBind.h>
#include <fmt/core.h>

#include <algorithm>

#include "harness/base/errors.hpp"
#include "harness/model/model_json.hpp"
#include "reports/history/trends.hpp"

namespace heapstress {
namespace {

constexpr int kApplicationId = 0x48535452;  // "HSTR"
constexpr int kSchemaVersion = 1;
constexpr int kBusyTimeoutMs = 120'000;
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

template <typename Body>
void History::transact(const Body& body) {
  try {
    if (!database_) {
      std::filesystem::create_directories(file_.parent_path());
      database_ = std::make_unique<SQLite::Database>(
          file_.string(), SQLite::OPEN_READWRITE | SQLite::OPEN_CREATE, kBusyTimeoutMs);
    }
    // Taking the write lock first lets a second run wait its turn, where an upgrade would fail at once.
    SQLite::Transaction transaction(*database_, SQLite::TransactionBehavior::IMMEDIATE);
    body();
    transaction.commit();
  } catch (const std::runtime_error& error) {
    throw FileError(fmt::format("cannot use the history {}: {}", file_.string(), error.what()));
  }
}

History::History(const std::filesystem::path& file) : file_(std::filesystem::absolute(file)) {
  transact([&] { check_or_create(); });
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

void History::begin_night(const RunResult& night, const std::string& plan,
                          const std::filesystem::path& folder, const NightProgress& progress) {
  transact([&] {
    prepare(*database_,
            "INSERT INTO nights (started, host, command_line, plan, folder, seed) VALUES (?,?,?,?,?,?)",
            night.started, night.host, night.command_line, plan, folder.string(), stored(progress.seed))
        .exec();
    night_id_ = database_->getLastInsertRowid();
  });
}

std::optional<UnfinishedNight> History::find_unfinished(const std::string& plan) {
  std::optional<UnfinishedNight> found;
  transact([&] {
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

bool History::has_finished(const std::string& plan) {
  bool found = false;
  transact([&] {
    found = prepare(*database_, "SELECT 1 FROM nights WHERE plan = ? AND finished", plan).executeStep();
  });
  return found;
}

void History::resume_night(int64_t id, const RunResult& night, const std::filesystem::path& folder) {
  night_id_ = id;
  transact([&] {
    prepare(*database_, "UPDATE nights SET folder = ? WHERE id = ?", folder.string(), id).exec();
    for (const CaseResult& sum : night.cases) store(sum);  // its paths are now relative to that folder
  });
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
  transact([&] { add_open_episodes(read_episodes(), night); });
}

void History::record(const Ledger::Change& change, const NightProgress& progress) {
  transact([&] {
    store(*change.sum);
    for (const FailureGroup* failure : change.failures) store(*failure);
    prepare(*database_, "UPDATE nights SET next_run = ?, spent_seconds = ? WHERE id = ?",
            stored(progress.next_run), progress.spent_seconds, night_id_)
        .exec();
  });
}

void History::end_night(RunResult& night, bool finished) {
  transact([&] {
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
    for (const CaseResult& sum : night.cases) store(sum);
    add_trends(night);
    prepare(*database_, "UPDATE nights SET finished = ? WHERE id = ?", finished ? 1 : 0, night_id_).exec();
  });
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
          sum.build_id, std::string(name_of(sum.verdict)), stored(count_in(sum, "runs")),
          stored(count_in(sum, "failed_runs")), encode_json_text(sum))
      .exec();
}

void History::store(const FailureGroup& failure) {
  prepare(*database_, "REPLACE INTO failures VALUES (?,?,?,?,?,?,?)", night_id_, failure.signature,
          std::string(name_of(failure.state)), failure.build_id, stored(failure.hits),
          stored(failure.attempts), encode_json_text(failure))
      .exec();
}

}  // namespace heapstress
