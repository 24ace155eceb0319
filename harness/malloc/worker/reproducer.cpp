#include "harness/malloc/worker/reproducer.hpp"

#include <fmt/core.h>

#include <cctype>
#include <cmath>
#include <set>
#include <sstream>

#include "harness/base/files.hpp"
#include "harness/base/installation.hpp"

namespace heapstress::subject {
namespace {

constexpr size_t kCommentColumns = 100;

constexpr double kSketchSeconds = 10;
constexpr int kSketchMargin = 5;
constexpr struct call kOrdinaryCall = {.entry = MALLOC, .size = 100, .count = 1};

constexpr const char* kRuntimeSources[] = {
    "harness/malloc/runtime/entry_points.c", "harness/malloc/runtime/process.c",
    "harness/malloc/runtime/threads.c",      "harness/malloc/runtime/choices.c",
    "harness/malloc/runtime/reproduce.c",    "harness/malloc/runtime/interval_map.c",
    "harness/malloc/runtime/stamps.c",       "harness/malloc/runtime/blocks.c"};

// An installed source, with each of our headers written out in place unless it is among `included`.
std::string inlined_source(const std::string& name, std::set<std::string>& included) {
  constexpr std::string_view kInclude = "#include \"";
  if (!included.insert(name).second) return "";
  std::string text;
  std::istringstream lines(read_file(installation::data_folder() / "reproducer" / name));
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(kInclude)) {
      text += inlined_source(line.substr(kInclude.size(), line.size() - kInclude.size() - 1), included);
    } else if (line != "#pragma once") {
      text += line + '\n';
    }
  }
  return text;
}

const char* sketch_name(const Symptom& symptom, const MallocWorkload& workload) {
  if (symptom.fault == LEAK && symptom.call->alignment != 0) return "aligned_leak";
  if (symptom.fault == REMOTE_LEAK) return "remote_leak";
  if (symptom.fault == THREAD_LEAK) return "thread_leak";
  if (symptom.finding.kind == "fork-deadlock") return "fork_deadlock";
  if (symptom.finding.kind != "crash") return nullptr;
  if (workload.fault_kind == "A10") return "destructor_crash";
  const bool in_malloc = symptom.call && symptom.call->entry == MALLOC;
  return workload.fault_kind == "A6" && in_malloc ? "exhaustion_crash" : nullptr;
}

// A path may hold what would end a comment or begin a trigraph.
std::string comment_safe(std::string_view text) {
  std::string safe;
  for (const char letter : text) {
    const char last = safe.empty() ? ' ' : safe.back();
    if ((last == '*' && letter == '/') || (last == '/' && letter == '*') || (last == '?' && letter == '?'))
      safe += ' ';
    safe += std::iscntrl(static_cast<unsigned char>(letter)) != 0 ? ' ' : letter;
  }
  return safe;
}

std::string wrapped_comment(const std::string& text) {
  std::string wrapped = "/*";
  size_t line_start = 0;
  std::istringstream words(comment_safe(text));
  for (std::string word; words >> word; wrapped += ' ' + word) {
    if (wrapped.size() - line_start + word.size() < kCommentColumns) continue;
    line_start = wrapped.size();
    wrapped += "\n *";
  }
  return wrapped;
}

}  // namespace

std::string program_heading(const Symptom& symptom, const Spec& spec) {
  return fmt::format(R"({}
 *
 *   cc -O1 -pthread -o reproducer {}.c -ldl
 *   LD_PRELOAD={} ./reproducer
 *
 * It exits non-zero if the fault shows. Written by heapstress {}. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
)",
                     wrapped_comment(symptom.finding.kind + ": " + symptom.finding.message), symptom.identity,
                     comment_safe(spec.library), installation::version());
}

std::string load_program(const Spec& spec) {
  return fmt::format(R"(#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum {{ FINISHED = 42 }};

static void check_limits(int signal) {{
  static int ticks;
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  if (++ticks == 100 || usage.ru_maxrss > {}) _exit(128 + signal); /* five seconds, or this many KiB */
}}

static void start_checks(void) {{
  int status = 0;
  if (fork() > 0 && wait(&status) > 0) _exit(!WIFEXITED(status) || WEXITSTATUS(status) != FINISHED);
  const struct sigaction action = {{.sa_handler = check_limits, .sa_flags = SA_RESTART}};
  sigaction(SIGALRM, &action, NULL);
  ualarm(50000, 50000);
}}

/* This runs before the constructors of any library. */
__attribute__((section(".preinit_array"), used)) static void (*early)(void) = start_checks;

int main(void) {{
  void* volatile p = malloc(64);
  free(p);
  return FINISHED;
}}
)",
                     spec.resident_limit_bytes / 1024);
}

std::optional<Spec> sketch_for(const Symptom& symptom, Spec spec, const MallocWorkload& workload) {
  const char* name = sketch_name(symptom, workload);
  if (name == nullptr) return std::nullopt;
  spec.function = name;
  const struct call call = symptom.call.value_or(kOrdinaryCall);
  spec.settings.probe = {.size = call.entry < FREE ? requested_bytes(&call) : call.old_size,
                         .alignment = call.alignment};
  spec.stall_seconds = spec.longest_seconds = kSketchSeconds;  // a sketch reports no progress
  return spec;
}

std::string sketch_program(const Spec& sketch) {
  std::set<std::string> included{"stressors/malloc/sketches/parameters.h"};
  const std::string body =
      inlined_source(fmt::format("stressors/malloc/sketches/{}.c", sketch.function), included);
  std::string text;
  const auto define = [&](const char* name, const auto& value) {
    if (body.find(name) != std::string::npos) text += fmt::format("#define {} {}\n", name, value);
  };
  define("PREFIX", fmt::format("\"{}\"", sketch.settings.prefix));
  define("SIZE", sketch.settings.probe.size);
  define("ALIGNMENT", sketch.settings.probe.alignment);
  define("MARGIN", kSketchMargin);
  return text + body;
}

std::string workload_program(const Symptom& symptom, const Spec& spec, const MallocWorkload& workload) {
  std::string text =
      fmt::format("\n/* The calls that matter are in {}(), near the end. What comes first checks them. */\n",
                  workload.function);
  std::set<std::string> included;
  const auto add_source = [&](const std::string& name) {
    text += fmt::format("\n/* ======== {} ======== */\n\n{}", name, inlined_source(name, included));
  };
  for (const char* name : kRuntimeSources) add_source(name);
  add_source(fmt::format("stressors/malloc/{}", workload.source_file));
  if (text.find("expect_level_footprint(", text.rfind("========")) != std::string::npos) {
    add_source("harness/malloc/runtime/growth.c");
  }
  const settings& settings = spec.settings;
  // A leak through one call can hang on where the heap happens to lie, so that call alone is tried many
  // times.
  const bool one_call = symptom.fault == LEAK && symptom.call && symptom.call->entry < FREE;
  const std::string probe = one_call ? fmt::format(",\n                   .probe = call_of({}, {}, {})",
                                                   static_cast<int>(symptom.call->entry), symptom.call->size,
                                                   symptom.call->alignment)
                                     : "";
  return text + fmt::format(R"(
int main(int argc, char** argv) {{
  (void)argc;
  const struct reproduction plan = {{
      .workload = {},
      .settings = {{.seed = {}U, .deep = {}, .left_out = {:#x}, .prefix = "{}"{}}},
      .fault = {}, /* {} */
      .trying_seconds = {},
      .longest_seconds = {},
      .resident_limit_bytes = {}}};
  return reproduce(plan, argv);
}}
)",
                            workload.function, settings.seed, settings.deep, settings.left_out,
                            settings.prefix, probe, static_cast<int>(symptom.fault), symptom.finding.kind,
                            workload.racy || one_call ? 6 : 2, std::ceil(spec.longest_seconds),
                            spec.resident_limit_bytes);
}

}  // namespace heapstress::subject
