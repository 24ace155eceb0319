#include "harness/model/model_json.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "harness/base/errors.hpp"
#include "harness/base/suggestion.hpp"
#include "harness/base/units.hpp"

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

// The fields of each struct. `field(name, member)` leaves out a member that is empty or zero,
// `field.always` does not, and `field.seed` writes a number as a string.

void list_fields(auto& field, Frame& frame) {
  field.always("function", frame.function);
  field("file", frame.file);
  field("line", frame.line);
  field("inlined", frame.inlined);
}

void list_fields(auto& field, ThreadStack& stack) {
  field.always("thread", stack.thread);
  field.always("frames", stack.frames);
}

void list_fields(auto& field, Finding& finding) {
  field.always("kind", finding.kind);
  field.always("grade", finding.grade);
  field.always("message", finding.message);
  field("reproducer", finding.reproducer);
  field("stacks", finding.stacks);
  field("steps", finding.steps);
  field("signature", finding.signature);
}

void list_fields(auto& field, Modes& modes) {
  field("swarm", modes.swarm);
  field("deterministic", modes.deterministic);
  field("calls_only", modes.calls_only);
  field("check_every_collection", modes.check_every_collection);
  field("until_proved", modes.until_proved);
  field("collect_every", modes.collect_every);
  field("delay_one_in", modes.delay_one_in);
  field("fail_copy_every", modes.fail_copy_every);
  field("mark_stack_entries", modes.mark_stack_entries);
}

void list_fields(auto& field, CaseSpec& spec) {
  field.always("id", spec.id);
  field.always("kind", spec.kind);
  field.always("workload", spec.workload);
  field("options", spec.options);
  field("arguments", spec.arguments);
  field.always("allocator", spec.allocator);
  field("flags", spec.flags);
  field("environment", spec.environment);
  field("extensions", spec.extensions);
  field.seed("seed", spec.seed);
  field("threads", spec.threads);
  field("seconds", spec.seconds);
  field("iterations", spec.iterations);
  field("total_iterations", spec.total_iterations);
  field("modes", spec.modes);
  field.always("checked", spec.checked);
  field.always("checks_events", spec.checks_events);
  field("record_operations", spec.record_operations);
  field("timeout_seconds", spec.timeout_seconds);
  field("max_resident_bytes", spec.max_resident_bytes);
}

void list_fields(auto& field, CaseResult& result) {
  field.always("id", result.id);
  field.always("allocator", result.allocator);
  field("build_id", result.build_id);
  field("identity", result.identity);
  field("flags", result.flags);
  field("environment", result.environment);
  field.seed("seed", result.seed);
  field.always("verdict", result.verdict);
  field("reason", result.reason);
  field.always("seconds", result.seconds);
  field("peak_resident_bytes", result.peak_resident_bytes);
  field.always("counts", result.counts);
  field.always("files", result.files);
  field.always("findings", result.findings);
  field("rerun", result.rerun);
  field("output", result.output);
  field.always("keywords", result.keywords);
  field("selected", result.selected);
}

void list_fields(auto& field, AllocatorOption& option) {
  field.always("spelling", option.spelling);
  field.always("help", option.help);
}

void list_fields(auto& field, AllocatorInfo& info) {
  field.always("name", info.name);
  field.always("summary", info.summary);
  field.always("path", info.path);
  field.always("capabilities", info.capabilities);
  field.always("options", info.options);
}

void list_fields(auto& field, Shard& shard) {
  field("index", shard.index);
  field("count", shard.count);
  field("selection", shard.selection);
}

void list_fields(auto& field, FailingSeed& seed) {
  field.always("case_id", seed.case_id);
  field.seed("seed", seed.seed);
  field.always("hits", seed.hits);
  field.always("passes", seed.passes);
}

void list_fields(auto& field, FailureGroup& group) {
  field.always("signature", group.signature);
  field.always("state", group.state);
  field.always("message", group.message);
  field.always("first_seen", group.first_seen);
  field.always("last_seen", group.last_seen);
  field("first_build_id", group.first_build_id);
  field.always("hits", group.hits);
  field.always("attempts", group.attempts);
  field("case_id", group.case_id);
  field("rerun", group.rerun);
  field("build_id", group.build_id);
  field("cases", group.cases);
  field("seeds", group.seeds);
}

void list_fields(auto& field, TrendPoint& point) {
  field.always("night", point.night);
  field.always("value", point.value);
}

void list_fields(auto& field, Trend& trend) {
  field.always("case_id", trend.case_id);
  field.always("measure", trend.measure);
  field.always("points", trend.points);
  field("change", trend.change);
}

void list_fields(auto& field, RunResult& run) {
  field.always("verdict", run.verdict);
  field.always("complete", run.complete);
  field("command", run.command);
  field("command_line", run.command_line);
  field("version", run.version);
  field("host", run.host);
  field("started", run.started);
  field.always("seconds", run.seconds);
  field("nightly", run.nightly);
  field("shard", run.shard);
  field.always("cases", run.cases);
  field("failures", run.failures);
  field("trends", run.trends);
}

template <typename T>
concept JsonScalar = std::is_arithmetic_v<T> || std::is_same_v<T, std::string>;
template <typename T>
concept JsonMap = requires {
  typename T::mapped_type;
};
template <typename T>
concept JsonOptional = requires(T value) {
  value.has_value();
};
template <typename T>
concept JsonList = requires(T value) {
  value.begin();
};

template <typename T>
Json encode_value(const T& value);
template <typename T>
void decode_value(const Json& json, T& value, const char* name);

struct FieldEncoder {
  Json object = Json::object();

  template <typename T>
  void operator()(const char* name, const T& member) {
    Json value = encode_value(member);
    if (!value.empty() && value != encode_value(T{})) object[name] = std::move(value);
  }
  void always(const char* name, const auto& member) { object[name] = encode_value(member); }
  void seed(const char* name, uint64_t member) { object[name] = std::to_string(member); }
};

struct FieldDecoder {
  const Json& object;

  void operator()(const char* name, auto& member) const {
    if (const auto value = object.find(name); value != object.end()) decode_value(*value, member, name);
  }
  void always(const char* name, auto& member) const { (*this)(name, member); }
  void seed(const char* name, uint64_t& member) const {
    std::string digits = std::to_string(member);
    (*this)(name, digits);
    try {
      member = parse_count(digits, name);
    } catch (const UsageError& error) {
      throw FileError(error.what());
    }
  }
};

template <typename T>
Json encode_value(const T& value) {
  if constexpr (JsonScalar<T>) {
    return value;
  } else if constexpr (std::is_enum_v<T>) {
    return names_of(value).at(static_cast<size_t>(value));
  } else if constexpr (JsonOptional<T>) {
    return value ? encode_value(*value) : Json();
  } else if constexpr (JsonMap<T>) {
    Json object = Json::object();
    for (const auto& [key, item] : value) object[key] = encode_value(item);
    return object;
  } else if constexpr (JsonList<T>) {
    Json array = Json::array();
    for (const auto& item : value) array.push_back(encode_value(item));
    return array;
  } else {
    FieldEncoder encoder;
    list_fields(encoder, const_cast<T&>(value));
    return std::move(encoder.object);
  }
}

void expect_json(bool is_right, const char* name, const char* what) {
  if (!is_right) throw FileError(fmt::format("'{}' must be {}", name, what));
}

template <JsonScalar T>
void decode_scalar(const Json& json, T& value, const char* name) {
  if constexpr (std::is_same_v<T, std::string>) {
    expect_json(json.is_string(), name, "a string");
  } else if constexpr (std::is_same_v<T, bool>) {
    expect_json(json.is_boolean(), name, "true or false");
  } else if constexpr (std::is_integral_v<T>) {
    const bool fits = json.is_number_integer() && (json.is_number_unsigned() || json.get<int64_t>() >= 0) &&
                      std::in_range<T>(json.get<uint64_t>());
    expect_json(fits, name, "a whole number in range");
  } else {
    expect_json(json.is_number(), name, "a number");
  }
  value = json.get<T>();
}

template <typename T>
void decode_value(const Json& json, T& value, const char* name) {
  if constexpr (JsonScalar<T>) {
    decode_scalar(json, value, name);
  } else if constexpr (std::is_enum_v<T>) {
    std::string text;
    decode_scalar(json, text, name);
    const auto names = names_of(value);
    const auto found = std::find(names.begin(), names.end(), text);
    if (found == names.end()) {
      throw FileError(
          fmt::format("unknown {} '{}'{}", name, text, suggestion(text, {names.begin(), names.end()})));
    }
    value = static_cast<T>(found - names.begin());
  } else if constexpr (JsonOptional<T>) {
    decode_value(json, value.emplace(), name);
  } else if constexpr (JsonMap<T>) {
    expect_json(json.is_object(), name, "an object");
    for (auto item = json.begin(); item != json.end(); ++item) {
      decode_value(*item, value[item.key()], item.key().c_str());
    }
  } else if constexpr (JsonList<T>) {
    expect_json(json.is_array(), name, "a list");
    for (const Json& item : json) {
      typename T::value_type element{};
      decode_value(item, element, name);
      value.insert(value.end(), std::move(element));
    }
  } else {
    expect_json(json.is_object(), name, "an object");
    const FieldDecoder decoder{json};
    list_fields(decoder, value);
  }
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

}  // namespace

template <typename Model>
Json encode_json(const Model& model) {
  return encode_value(model);
}

template <typename Model>
Model decode_json(const Json& json) {
  Model model;
  decode_value(json, model, "the top level");
  return model;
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
    const std::string_view message = error.what();  // "[json.exception.parse_error.101] parse error at ..."
    throw FileError(std::string(message.substr(message.find(' ') + 1, 300)));
  }
}

std::string_view name_of(Verdict verdict) { return names_of(verdict).at(static_cast<size_t>(verdict)); }
std::string_view name_of(Grade grade) { return names_of(grade).at(static_cast<size_t>(grade)); }
std::string_view name_of(FailureState state) { return names_of(state).at(static_cast<size_t>(state)); }

}  // namespace heapstress
