#include "suites/runner/hotspot_flags.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

#include "harness/base/errors.hpp"
#include "harness/base/files.hpp"
#include "harness/base/installation.hpp"
#include "harness/campaign/allocator.hpp"

namespace heapstress {
namespace {

// These only set up Java, or a launcher.
bool serves_only_java(const std::string& flag) {
  static const RE2 kPattern(
      R"(-D.*|-(ea|da|esa|dsa)(:.*)?|-server|--add-(opens|exports|modules|reads)=.*|--enable-(preview|native-access=.*)|)"
      R"(-Xmixed|-Xshare:(auto|off)|-Xverify:.*|-XX:FlightRecorderOptions[=:]stackdepth=\d+)");
  return RE2::FullMatch(flag, kPattern);
}

// True of every collector that does not declare the flag.
bool asks_for_what_happens_anyway(const std::string& flag) {
  static const RE2 kPattern(
      // Features that none of them has.
      R"(-XX:-(UseFastUnorderedTimeStamps|UseLargePages|UseTransparentHugePages|UseHugeTLBFS|UseSHM|UseNUMA|)"
      R"(UseNUMAInterleaving|UseGCOverheadLimit|UseCompressedOops|UseCompressedClassPointers|UseCompactObjectHeaders|)"
      R"(UseBiasedLocking|UsePerfData|UseSharedSpaces|AlwaysPreTouch|DisableExplicitGC|ExplicitGCInvokesConcurrent|)"
      R"(ScavengeBeforeFullGC|UseStringDeduplication|UseDynamicNumberOfGCThreads|G1UsePreventiveGC|Inline|)"
      R"(DoEscapeAnalysis|BackgroundCompilation|UseOnStackReplacement|UseCodeCacheFlushing|MethodFlushing|)"
      R"(CreateCoredumpOnCrash|HeapDumpOnOutOfMemoryError|CrashOnOutOfMemoryError|ExitOnOutOfMemoryError|)"
      R"(ZGenerational|Use(Serial|Z|Shenandoah|Epsilon|ConcMarkSweep)GC|(Print|Verify)\w+)|)"
      // What the harness does for all.
      R"(-XX:\+(FlightRecorder|WhiteBoxAPI|IgnoreUnrecognizedVMOptions)|-XX:ObjectAlignmentInBytes=8|)"
      R"(-XX:NativeMemoryTracking=off|-XX:CompileCommand=(quiet|(dontinline|exclude),.*))");
  return RE2::FullMatch(flag, kPattern);
}

bool is_hotspot_flag(const std::string& flag) {
  static const Arguments kWords = split_words(read_file(installation::data_folder() / "hotspot_flags.txt"));
  static const RE2 kLauncherFlag(
      R"(-X(int|comp|batch|rs|noclassgc|debug|ss\w+|check:jni|share:\w+|log(:.*)?|loggc:.*)|-verbose(:\w+)?|-(java)?agent.*)");
  std::string name;
  return RE2::FullMatch(flag, R"(-XX:[+-]?(\w+)(?:[=:].*)?)", &name) ? std::ranges::count(kWords, name) > 0
                                                                     : RE2::FullMatch(flag, kLauncherFlag);
}

// A declared flag is the plugin's to judge, with the others. What it has of -Xlog only the plugin knows.
bool is_unknown_to_allocator(const std::string& flag, const CaseSpec& spec, const AllocatorInfo& allocator) {
  const auto name_in = [](const std::string& spelling) {
    std::string name;
    RE2::PartialMatch(spelling, R"(^-XX:[+-]?(\w+))", &name);
    return name;
  };
  const std::string name = name_in(flag);
  const auto is_it = [&](const AllocatorOption& option) { return name_in(option.spelling) == name; };
  if (!name.empty() && (name == "MaxHeapSize" || std::ranges::any_of(allocator.options, is_it))) return false;
  try {
    try_allocator({.allocator = spec.allocator, .flags = {flag}, .environment = spec.environment});
    return false;
  } catch (const UsageError&) {
    return true;
  }
}

}  // namespace

std::string adapt_hotspot_flags(CaseSpec& spec) {
  std::erase(spec.flags, "-server");
  if (spec.kind == CaseKind::kMalloc || spec.flags.empty()) return "";
  const AllocatorInfo& allocator =
      describe_allocator({.allocator = spec.allocator, .environment = spec.environment});
  std::ranges::replace(spec.flags, std::string("-verbose:gc"), std::string("-Xlog:gc"));
  if (allocator.capabilities.contains("jdk")) return "";
  std::string lacking;
  std::erase_if(spec.flags, [&](const std::string& flag) {
    if (serves_only_java(flag)) return true;
    if (!is_hotspot_flag(flag) || !is_unknown_to_allocator(flag, spec, allocator)) return false;
    if (asks_for_what_happens_anyway(flag)) return true;
    if (lacking.empty()) lacking = fmt::format("it asks for {}, which {} lacks", flag, allocator.name);
    return false;
  });
  return lacking;
}

}  // namespace heapstress
