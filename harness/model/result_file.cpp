#include "harness/model/result_file.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "harness/base/errors.hpp"
#include "harness/base/files.hpp"
#include "harness/model/model_json.hpp"

namespace heapstress {
namespace {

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
