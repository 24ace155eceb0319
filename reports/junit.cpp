#include <fmt/format.h>

#include <algorithm>
#include <pugixml.hpp>
#include <sstream>
#include <tao/pegtl/ascii.hpp>
#include <tao/pegtl/memory_input.hpp>
#include <tao/pegtl/parse.hpp>
#include <tao/pegtl/rules.hpp>
#include <tao/pegtl/utf8.hpp>

#include "harness/base/files.hpp"
#include "harness/model/model_json.hpp"
#include "reports/reports.hpp"

namespace heapstress {
namespace {

namespace peg = tao::pegtl;

// The production Char of XML 1.0.
using XmlCharacters =
    peg::star<peg::utf8::ranges<0x9, 0xA, 0x20, 0xD7FF, 0xE000, 0xFFFD, 0x10000, 0x10FFFF, 0xD>>;

std::string xml_text(std::string_view bytes) {
  std::string text;
  peg::memory_input<peg::tracking_mode::lazy> input(bytes.data(), bytes.size(), "");
  while (!input.empty()) {
    const char* start = input.current();
    peg::parse<XmlCharacters>(input);
    text.append(start, input.current());
    if (input.empty()) break;
    text += fmt::format("\\x{:02x}", input.peek_uint8());
    input.bump();
  }
  return text;
}

void set_attribute(pugi::xml_node node, const char* name, std::string_view value) {
  node.append_attribute(name) = xml_text(value).c_str();
}

// Null for a pass.
const char* element_for(const CaseResult& result, Verdict of_run) {
  // A server shows skips as a pass, so what kept the run from passing must be more than that.
  if (is_untested(result) && of_run == Verdict::kNotRun) return "error";
  switch (result.verdict) {
    case Verdict::kPassed:
      return nullptr;
    case Verdict::kFailed:
    case Verdict::kCrashed:
      return "failure";
    case Verdict::kFlaky:
      return of_run == Verdict::kPassed ? "flakyFailure" : "failure";
    case Verdict::kTimedOut:
    case Verdict::kError:
      return "error";
    default:
      return "skipped";
  }
}

std::string headline_of(const CaseResult& result) {
  if (!result.reason.empty()) return result.reason;
  if (const Finding* fault = deciding_finding(result))
    return fault->message.substr(0, fault->message.find('\n'));
  return std::string(name_of(result.verdict));
}

std::string evidence_of(const CaseResult& result) {
  std::string text;
  for (const Finding& finding : result.findings) {
    text += fmt::format("{}: {}\n", finding.kind, finding.message);
    for (const ThreadStack& stack : finding.stacks) {
      text += fmt::format("  {}\n", stack.thread);
      for (const Frame& frame : stack.frames) {
        const std::string place = frame.file.empty() ? "" : fmt::format(" ({}:{})", frame.file, frame.line);
        text += fmt::format("    at {}{}\n", frame.function, place);
      }
    }
    if (!finding.reproducer.empty()) text += fmt::format("reproducer: {}\n", finding.reproducer);
  }
  return result.rerun.empty() ? text : text + fmt::format("rerun: {}\n", result.rerun);
}

// The result itself holds only the end of the output.
std::string output_of(const CaseResult& result, const std::filesystem::path& result_folder) {
  const auto file = result.files.find("output");
  const bool has_file =
      file != result.files.end() && std::filesystem::is_regular_file(result_folder / file->second);
  return has_file ? read_file(result_folder / file->second) : result.output;
}

void add_test_case(pugi::xml_node suite, const CaseResult& result, const std::string& output,
                   Verdict of_run) {
  pugi::xml_node test = suite.append_child("testcase");
  set_attribute(test, "name", result.id);
  // Jenkins splits a class name at its last dot.
  std::string class_name =
      result.allocator.empty() ? "heapstress" : std::filesystem::path(result.allocator).filename();
  std::ranges::replace(class_name, '.', '_');
  set_attribute(test, "classname", class_name);
  set_attribute(test, "time", fmt::format("{:.3f}", result.seconds));
  if (const char* element = element_for(result, of_run)) {
    pugi::xml_node outcome = test.append_child(element);
    set_attribute(outcome, "message", headline_of(result));
    if (is_failure(result.verdict)) {
      set_attribute(outcome, "type", name_of(result.verdict));
      if (outcome.name() == std::string_view("flakyFailure")) outcome = outcome.append_child("stackTrace");
      outcome.text() = xml_text(evidence_of(result)).c_str();
    }
  }
  if (!output.empty()) test.append_child("system-out").text() = xml_text(output).c_str();
}

}  // namespace

void write_junit_file(const RunResult& run, const std::filesystem::path& result_folder) {
  pugi::xml_document document;
  pugi::xml_node declaration = document.append_child(pugi::node_declaration);
  set_attribute(declaration, "version", "1.0");
  set_attribute(declaration, "encoding", "UTF-8");
  pugi::xml_node suites = document.append_child("testsuites");
  pugi::xml_node suite = suites.append_child("testsuite");
  for (const CaseResult& result : run.cases) {
    add_test_case(suite, result, output_of(result, result_folder), run.verdict);
  }

  // As when all were skipped, or the run was interrupted between cases. A mere listing has selected cases.
  const bool is_listing =
      std::ranges::any_of(run.cases, [](const CaseResult& result) { return result.selected == true; });
  if (run.verdict == Verdict::kNotRun && !is_listing &&
      suite.select_nodes("testcase/error | testcase/failure").empty()) {
    add_test_case(suite,
                  {.id = "the run", .reason = run.complete ? "no case was tested" : "it did not finish"}, "",
                  run.verdict);
  }
  const auto count = [&](const char* element) {
    return std::to_string(suite.select_nodes(fmt::format("testcase/{}", element).c_str()).size());
  };
  for (const pugi::xml_node& node : {suites, suite}) {
    set_attribute(node, "name", "heapstress " + run.command);
    set_attribute(node, "tests", std::to_string(suite.select_nodes("testcase").size()));
    set_attribute(node, "failures", count("failure"));
    set_attribute(node, "errors", count("error"));
    set_attribute(node, "time", fmt::format("{:.3f}", run.seconds));
  }
  set_attribute(suite, "skipped", count("skipped"));
  set_attribute(suite, "timestamp", run.started);
  set_attribute(suite, "hostname", run.host);

  std::ostringstream text;
  document.save(text, "  ");
  write_file(result_folder / "junit.xml", text.view());
}

}  // namespace heapstress
