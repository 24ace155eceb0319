#include "harness/model/model_json.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <limits>
#include <nlohmann/json.hpp>

#include "harness/base/errors.hpp"
#include "harness/base/files.hpp"
#include "harness/base/text.hpp"
#include "harness/base/units.hpp"
#include "harness/model/run_result.hpp"

namespace heapstress {
namespace {

// The names of each enumeration's values, in their order.

constexpr auto names_of(Verdict) {
  return std::array{"passed", "failed", "crashed", "timed-out", "error", "flaky", "skipped", "not-run"};
}
constexpr auto names_of(Grade) { return std::array{"violation", "defect", "note"}; }
constexpr auto names_of(FailureState) { return std::array{"new", "known", "flaky", "fixed"}; }
constexpr auto names_of(CaseKind) {
  return std::array{"stressor", "benchmark", "program", "script", "malloc", "describe"};
}

// "[json.exception.parse_error.101] parse error at ..." without the brackets.
std::string without_prefix(const Json::exception& error) {
  const std::string_view message = error.what();
  return std::string(message.substr(message.find(' ') + 1, 300));
}

// Other fields are left out while they are empty or zero.
constexpr std::string_view kAlwaysWritten[] = {
    "allocator", "attempts", "cases",  "checked",  "checks_events", "complete", "counts",
    "files",     "findings", "frames", "function", "hits",          "id",       "keywords",
    "lowest",    "message",  "passes", "seconds",  "thread",        "value"};

template <typename Value>
void write_field(Json& object, std::string_view name, const Value& value) {
  // A seed exceeds what many JSON readers keep exactly.
  Json json = value;
  if (name == "seed") json = json.dump();
  // NOLINTNEXTLINE(readability-container-size-empty): to this library, no string is empty.
  const bool is_blank = json.empty() || json == "" || json == 0 || json == false;
  if (!is_blank || std::ranges::count(kAlwaysWritten, name) != 0) object[name] = std::move(json);
}

void write_field(Json& object, std::string_view name, const std::optional<bool>& value) {
  if (value) object[name] = *value;
}

template <typename Value>
void read_field(const Json& object, std::string_view name, Value& value) try {
  if (!object.contains(name)) return;
  const Json& json = object[name];
  if constexpr (std::is_same_v<Value, std::optional<bool>>) {
    value = json.get<bool>();
  } else if constexpr (std::is_unsigned_v<Value> && !std::is_same_v<Value, bool>) {
    const std::string digits = name == "seed" ? json.get<std::string>() : json.dump();
    value = parse_count_in(digits, fmt::format("'{}'", name), 0, std::numeric_limits<Value>::max());
  } else {
    json.get_to(value);
  }
} catch (const Json::type_error& error) {
  throw FileError(fmt::format("'{}': {}", name, without_prefix(error)));
} catch (const UsageError& error) {
  throw FileError(error.what());
}

// A case must reach its worker and its replay file whole, though a path need not be UTF-8. In such a string,
// byte B from 0x80 on is written as the private character U+F700 + B.
std::string byte_as_character(unsigned char byte) {
  return {'\xEF', static_cast<char>(0x9C | byte >> 6), static_cast<char>(0x80 | (byte & 0x3F))};
}

std::string with_bytes_as_characters(const std::string& bytes) {
  if (valid_utf8(bytes) == bytes) return bytes;
  std::string text;
  for (const unsigned char byte : bytes)
    text += byte < 0x80 ? std::string(1, static_cast<char>(byte)) : byte_as_character(byte);
  return text;
}

std::string with_characters_as_bytes(const std::string& text) {
  std::string bytes;
  for (size_t at = 0; at < text.size(); ++at) {
    const bool is_byte =
        at + 2 < text.size() && text[at] == '\xEF' && (text[at + 1] == '\x9E' || text[at + 1] == '\x9F');
    bytes += is_byte ? static_cast<char>((text[at + 1] & 3) << 6 | (text[at + 2] & 0x3F)) : text[at];
    if (is_byte) at += 2;
  }
  return bytes;
}

void change_strings(Json& json, std::string (*changed)(const std::string&)) {
  if (json.is_string()) json = changed(json);
  if (!json.is_structured()) return;
  for (Json& member : json) change_strings(member, changed);
}

// The library copies and writes values recursively, so depth is bounded before it sees them.
void refuse_deep_nesting(std::string_view text) {
  constexpr int kMaxDepth = 100;
  int depth = 0;
  bool in_string = false;
  for (size_t index = 0; index < text.size(); ++index) {
    const char letter = text[index];
    if (letter == '\\') ++index;
    if (letter == '"') in_string = !in_string;
    if (!in_string) depth += (letter == '[' || letter == '{') - (letter == ']' || letter == '}');
    if (depth > kMaxDepth) throw FileError(fmt::format("JSON nested more than {} deep", kMaxDepth));
  }
}

constexpr int kResultFormat = 1;

RunResult decode_result(std::string_view text) {
  const Json json = parse_json(text);
  if (!json.contains("format") || !json.contains("cases")) throw FileError("it is not a heapstress result");
  if (json["format"] != kResultFormat) {
    throw FileError(
        fmt::format("its format is {}, and this version reads {}", json_text(json["format"]), kResultFormat));
  }
  auto run = decode_json<RunResult>(json);
  // That release did not mark the tests that a run left out on purpose.
  if (run.version == "0.1.0" && !run.nightly) {
    for (CaseResult& result : run.cases) {
      if (result.verdict == Verdict::kNotRun && !result.selected) result.selected = false;
    }
  }
  return run;
}

}  // namespace

// The library's own macro for enumerations reads an unknown name as the first value, which is "passed".
template <typename Enum>
requires requires(Enum value) { names_of(value); }
void to_json(Json& json, Enum value) { json = names_of(value).at(static_cast<size_t>(value)); }

template <typename Enum>
requires requires(Enum value) { names_of(value); }
void from_json(const Json& json, Enum& value) {
  const auto names = names_of(value);
  const auto text = json.get<std::string>();
  const auto found = std::ranges::find(names, text);
  if (found == names.end()) {
    throw FileError(
        fmt::format("unknown value '{}'{}", excerpt(text), suggestion(text, {names.begin(), names.end()})));
  }
  value = static_cast<Enum>(found - names.begin());
}

// NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT, but in order and without blank fields.
#define HEAPSTRESS_WRITE(name) write_field(json, #name, value.name);
#define HEAPSTRESS_READ(name) read_field(json, #name, value.name);
#define HEAPSTRESS_JSON_FIELDS(Type, ...)                                                                    \
  void to_json(Json& json, const Type& value) {                                                              \
    json = Json::object();                                                                                   \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(HEAPSTRESS_WRITE, __VA_ARGS__))                                 \
  }                                                                                                          \
  void from_json(const Json& json, Type& value) { /* NOLINT(*-macro-parentheses) */                          \
    if (!json.is_object()) throw FileError(fmt::format("{} stands where an object must", json.type_name())); \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(HEAPSTRESS_READ, __VA_ARGS__))                                  \
  }

HEAPSTRESS_JSON_FIELDS(Frame, function, file, line, inlined)
HEAPSTRESS_JSON_FIELDS(ThreadStack, thread, frames)
HEAPSTRESS_JSON_FIELDS(Finding, kind, grade, message, reproducer, stacks, steps, signature)
HEAPSTRESS_JSON_FIELDS(Modes, swarm, deterministic, calls_only, check_every_collection, until_proved,
                       collect_every, delay_one_in, fail_copy_every, mark_stack_entries)
HEAPSTRESS_JSON_FIELDS(CaseSpec, id, kind, workload, options, arguments, allocator, flags, environment,
                       extensions, seed, threads, seconds, iterations, total_iterations, modes, checked,
                       checks_events, record_operations, tolerated_kinds, waits_at_finding, timeout_seconds,
                       stall_seconds, max_resident_bytes)
HEAPSTRESS_JSON_FIELDS(CaseResult, id, allocator, build_id, identity, flags, environment, seed, verdict,
                       reason, seconds, peak_resident_bytes, counts, files, findings, rerun, output, keywords,
                       selected)
HEAPSTRESS_JSON_FIELDS(AllocatorOption, spelling, help)
HEAPSTRESS_JSON_FIELDS(AllocatorInfo, name, summary, path, capabilities, options, parts, jdk_home)
HEAPSTRESS_JSON_FIELDS(StressorOption, name, default_value, help, lowest, highest)
HEAPSTRESS_JSON_FIELDS(StressorRequirement, name, description, iterations)
HEAPSTRESS_JSON_FIELDS(StressorInfo, name, summary, needs, options, threads, heap_bytes, requirement, library)
HEAPSTRESS_JSON_FIELDS(CheckerInfo, name, summary, needs, finding_kinds, library)
HEAPSTRESS_JSON_FIELDS(Catalogue, stressors, benchmarks, checkers)
HEAPSTRESS_JSON_FIELDS(Shard, index, count, selection)
HEAPSTRESS_JSON_FIELDS(FailingSeed, case_id, seed, hits, passes)
HEAPSTRESS_JSON_FIELDS(FailureGroup, signature, state, message, first_seen, last_seen, first_build_id, hits,
                       attempts, case_id, rerun, build_id, cases, seeds)
HEAPSTRESS_JSON_FIELDS(TrendPoint, night, value)
HEAPSTRESS_JSON_FIELDS(Trend, case_id, measure, points, change)
HEAPSTRESS_JSON_FIELDS(RunResult, verdict, complete, command, command_line, version, host, started, seconds,
                       nightly, shard, cases, failures, trends)

template <typename Model>
Json encode_json(const Model& model) {
  Json json = model;
  if constexpr (std::is_same_v<Model, CaseSpec>) change_strings(json, with_bytes_as_characters);
  return json;
}

template <typename Model>
Model decode_json(const Json& json) try {
  if constexpr (std::is_same_v<Model, CaseSpec>) {
    Json with_bytes = json;
    change_strings(with_bytes, with_characters_as_bytes);
    return with_bytes.get<Model>();
  } else {
    return json.get<Model>();
  }
} catch (const Json::exception& error) {
  throw FileError(without_prefix(error));
}

template <typename Model>
std::string encode_json_text(const Model& model) {
  return json_text(encode_json(model));
}

template <typename Model>
Model decode_json_text(std::string_view text) {
  return decode_json<Model>(parse_json(text));
}

#define HEAPSTRESS_JSON_MODEL(Model)                   \
  template Json encode_json(const Model&);             \
  template Model decode_json<Model>(const Json&);      \
  template std::string encode_json_text(const Model&); \
  template Model decode_json_text<Model>(std::string_view)

HEAPSTRESS_JSON_MODEL(AllocatorInfo);
HEAPSTRESS_JSON_MODEL(Catalogue);
HEAPSTRESS_JSON_MODEL(CaseResult);
HEAPSTRESS_JSON_MODEL(CaseSpec);
HEAPSTRESS_JSON_MODEL(Counts);
HEAPSTRESS_JSON_MODEL(FailureGroup);
HEAPSTRESS_JSON_MODEL(Finding);
HEAPSTRESS_JSON_MODEL(RunResult);
HEAPSTRESS_JSON_MODEL(std::vector<std::string>);

std::string json_text(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

Json parse_json(std::string_view text) {
  refuse_deep_nesting(text);
  try {
    return Json::parse(text);
  } catch (const Json::exception& error) {
    throw FileError(without_prefix(error));
  }
}

std::string_view name_of(Verdict verdict) { return names_of(verdict).at(static_cast<size_t>(verdict)); }
std::string_view name_of(Grade grade) { return names_of(grade).at(static_cast<size_t>(grade)); }
std::string_view name_of(FailureState state) { return names_of(state).at(static_cast<size_t>(state)); }

void write_result_file(const RunResult& run, const std::filesystem::path& folder) {
  Json json = Json::object();
  json["format"] = kResultFormat;
  json.update(encode_json(run));
  write_file(folder / "result.json", json_text(json, 1) + "\n");
}

bool holds_a_result(const std::filesystem::path& folder) try {
  read_result_file(folder);
  return true;
} catch (const FileError&) {
  return false;
}

RunResult read_result_file(const std::filesystem::path& folder) {
  const auto path = folder / "result.json";
  const std::string text = read_file(path);
  try {
    return decode_result(text);
  } catch (const FileError& error) {
    throw FileError(fmt::format("cannot use {}: {}", path.string(), error.what()));
  }
}

}  // namespace heapstress
