#include "harness/replay/replay_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/crc.hpp>
#include <nlohmann/json.hpp>
#include <set>

#include "harness/base/errors.hpp"
#include "harness/base/files.hpp"
#include "harness/base/units.hpp"
#include "harness/instrumented/schedule_choice.hpp"
#include "harness/model/model_json.hpp"

namespace heapstress {
namespace {

constexpr int kReplayFormat = 1;
constexpr uint64_t kLargestReplayBytes = 256 * kMiB;

void replace_time_by_iterations(CaseSpec& spec, const CaseResult& result) {
  const bool is_timed = spec.seconds > 0 || (spec.iterations == 0 && spec.total_iterations == 0);
  uint64_t iterations = count_in(result.counts, "iterations_at_limit");
  if (iterations == 0 && result.verdict == Verdict::kFailed)
    iterations = count_in(result.counts, "iterations");
  // The counts of a crash are as old as its last report, so its replay gets time to spare instead.
  if (iterations == 0) {
    if (is_timed) spec.seconds = std::max(spec.seconds, 4 * result.seconds + 3);
  } else if (is_timed) {
    spec.seconds = 0;
    spec.total_iterations = iterations;
  }
}

// The checksum takes keys in this order, and after them any others by name.
constexpr std::string_view kKeyOrder[] = {"case",
                                          "finding",
                                          "failed_at_operation",
                                          "script",
                                          "id",
                                          "kind",
                                          "grade",
                                          "message",
                                          "workload",
                                          "options",
                                          "arguments",
                                          "allocator",
                                          "flags",
                                          "seed",
                                          "threads",
                                          "seconds",
                                          "iterations",
                                          "total_iterations",
                                          "modes",
                                          "checked",
                                          "checks_events",
                                          "record_operations",
                                          "timeout_seconds",
                                          "max_resident_bytes",
                                          "swarm",
                                          "deterministic",
                                          "calls_only",
                                          "check_every_collection",
                                          "collect_every",
                                          "delay_one_in",
                                          "fail_copy_every",
                                          "mark_stack_entries"};

Json canonical(const Json& json, const std::string& name = "") {
  if (json.is_number() && name.ends_with("seconds")) return json.get<double>();
  if (!json.is_object()) return json;
  std::set<std::pair<ptrdiff_t, std::string>> keys;
  for (const auto& item : json.items()) {
    keys.emplace(name == "options" ? 0 : std::ranges::find(kKeyOrder, item.key()) - kKeyOrder, item.key());
  }
  Json ordered = Json::object();
  for (const auto& [rank, key] : keys) ordered[key] = canonical(json[key], key);
  return ordered;
}

// Of the values and not of the text, so that spacing and the order of keys do not matter. One changed digit
// in a seed would otherwise replay another run, and show the failure as gone.
uint32_t checksum_of(const Json& contents) {
  const std::string text = json_text(canonical(contents));
  boost::crc_32_type crc;
  crc.process_bytes(text.data(), text.size());
  return crc.checksum();
}

Replay decode_replay(const Json& json) {
  if (!json.is_object() || !json.contains("replay") || !json.contains("format"))
    throw FileError("it is not a replay file");
  if (json["format"] != kReplayFormat) {
    throw FileError(fmt::format("it has format {}, and this heapstress reads format {}",
                                json_text(json["format"]), kReplayFormat));
  }
  const Json& contents = json["replay"];
  if (json.contains("crc32") && json["crc32"] != checksum_of(contents)) {
    throw FileError("it is damaged: its crc32 does not match. If you edited it, remove that field");
  }
  Replay replay{decode_json<CaseSpec>(contents.at("case")), decode_json<Finding>(contents.at("finding")),
                contents.value("failed_at_operation", uint64_t{0}),
                parse_script(contents.value("script", ""))};
  if (contents.contains("builds")) contents["builds"].get_to(replay.builds);
  if (contents.contains("program")) {
    const Json& program = contents["program"];
    replay.program = {program.at("sources"), program.at("include_folders"), program.at("files")};
  }
  // Only the first release's files name no builds, and its seeds stand for its own moves.
  if (!contents.contains("builds") && replay.spec.workload == "graph-fuzz")
    replay.spec.options.emplace("edition", "1");
  if (replay.finding.kind.empty() || (replay.spec.workload.empty() && replay.spec.kind != CaseKind::kScript &&
                                      replay.spec.kind != CaseKind::kDescribe)) {
    throw FileError("it names no workload, or no finding");
  }
  return replay;
}

}  // namespace

std::map<std::string, std::string> builds_of(const CaseResult& result) {
  std::map<std::string, std::string> builds = result.identity;
  builds["allocator"] = result.build_id;
  return builds;
}

Replay replay_of(const CaseSpec& spec, const CaseResult& result) {
  const Finding* finding = deciding_finding(result);
  Replay replay{spec,
                {.kind = finding->kind, .grade = finding->grade, .message = finding->message},
                count_in(result.counts, "failed_at_operation")};
  replay.builds = builds_of(result);
  replay.spec.tolerated_kinds.clear();
  replay.spec.stall_seconds = 0;
  if (spec.kind == CaseKind::kScript) {
    replay.script = parse_script(read_file(spec.workload));
    replay.spec.workload.clear();
  } else if (spec.modes.deterministic || result.identity.contains(kInstrumentedPart)) {
    replace_time_by_iterations(replay.spec, result);
  }
  return replay;
}

void write_replay(const std::filesystem::path& file, const Replay& replay) {
  Json contents = {{"case", encode_json(replay.spec)}, {"finding", encode_json(replay.finding)}};
  if (replay.failed_at_operation != 0) contents["failed_at_operation"] = replay.failed_at_operation;
  if (!replay.script.empty()) contents["script"] = format_script(replay.script);
  contents["builds"] = replay.builds;
  if (const ProgramSource& program = replay.program; !program.sources.empty()) {
    contents["program"] = {
        {"sources", program.sources}, {"include_folders", program.include_folders}, {"files", program.files}};
  }
  const Json json = {{"format", kReplayFormat},
                     {"written_by", installation::version()},
                     {"crc32", checksum_of(contents)},
                     {"replay", contents}};
  write_file(file, json_text(json, 2) + "\n");
}

Replay read_replay(const std::filesystem::path& file) {
  std::error_code unknown_size;
  if (std::filesystem::file_size(file, unknown_size) > kLargestReplayBytes && !unknown_size) {
    throw FileError(fmt::format("{} is no replay file: it is larger than {}", file.string(),
                                format_bytes(kLargestReplayBytes)));
  }
  const std::string text = read_file(file);
  try {
    return decode_replay(parse_json(text));
  } catch (const std::exception& error) {
    throw FileError(fmt::format("cannot replay {}: {}", file.string(), error.what()));
  }
}

CaseSpec case_of(const Replay& replay, const std::filesystem::path& folder) {
  CaseSpec spec = replay.spec;
  if (spec.kind == CaseKind::kScript) {
    spec.workload = folder / "operations.txt";
    write_file(spec.workload, format_script(replay.script));
  }
  return spec;
}

}  // namespace heapstress
