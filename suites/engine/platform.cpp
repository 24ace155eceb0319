#include "suites/engine/platform.hpp"

#include <fmt/format.h>
#include <re2/re2.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <string_view>

#include "harness/base/files.hpp"
#include "harness/base/machine.hpp"
#include "harness/base/text.hpp"
#include "suites/engine/text.hpp"

namespace heapstress::suites {
namespace {

// OpenJDK's suites ask the JVM through its test hooks. Here the same answers follow from its flags: a feature
// that was left out of a build has none.

// The names of @requires that a JVM decides, "vm.opt.final.NAME" for each of its flags among them. `printed`
// is what it prints for -XX:+PrintFlagsFinal -XshowSettings:properties with all flags unlocked, and
// `chosen_collector` is X of the run's -XX:+UseXGC, or empty.
std::map<std::string, std::string> jvm_properties(std::string_view printed,
                                                  const std::string& chosen_collector) {
  static const RE2 kFlag(R"( *\w+ (\w+) +:?= (\S*) *\{[^{]*(?:\{(.*)\})?)");
  static const RE2 kProperty(R"( +([\w.]+) = (.*))");
  std::map<std::string, std::string> flags, system, values;
  std::set<std::string> given_flags;
  for (const std::string_view line : split(printed, '\n')) {
    std::string name, value, origin;
    if (RE2::FullMatch(std::string(line), kFlag, &name, &value, &origin)) {
      values["vm.opt.final." + name] = flags[name] = value;
      if (origin == "command line") given_flags.insert(name);
    } else if (RE2::FullMatch(std::string(line), kProperty, &name, &value)) {
      system[name] = value;
    }
  }
  const auto set = [&](const std::string& name, bool holds) { values[name] = holds ? "true" : "false"; };
  const auto is_on = [&](const char* flag) { return flags.contains(flag) && flags.at(flag) == "true"; };
  const auto mentions = [&](const char* property, const char* word) {
    return system[property].find(word) != std::string::npos;
  };

  values["jdk.version"] = values["jdk.version.major"] = system["java.specification.version"];
  values["vm.bits"] = values["sun.arch.data.model"] = system["sun.arch.data.model"];
  RE2::PartialMatch(lower_case(system["java.vm.name"]), R"((\w+) vm$)", &values["vm.flavor"]);
  values["vm.compMode"] = mentions("java.vm.info", "interpreted") ? "Xint"
                          : mentions("java.vm.info", "compiled")  ? "Xcomp"
                                                                  : "Xmixed";
  set("vm.debug", mentions("jdk.debug", "debug"));
  set("vm.emulatedClient", mentions("java.vm.info", "emulated-client"));

  const std::pair<const char*, const char*> collectors_and_flags[] = {
      {"G1", "G1HeapWastePercent"}, {"Parallel", "PSChunkLargeArrays"}, {"Serial", "UseSerialGC"},
      {"Z", "ZCollectionInterval"}, {"Shenandoah", "ShenandoahGCMode"}, {"Epsilon", "EpsilonMaxTLABSize"}};
  for (const auto& [collector, own_flag] : collectors_and_flags) {
    set(std::string("vm.gc.") + collector,
        flags.contains(own_flag) && (chosen_collector.empty() || chosen_collector == collector));
  }
  const bool offers_z = values["vm.gc.Z"] == "true";
  const bool has_both_modes = flags.contains("ZGenerational");
  const bool may_choose_mode = has_both_modes && !given_flags.contains("ZGenerational");
  const bool is_generational = has_both_modes ? is_on("ZGenerational") : flags.contains("ZYoungGCThreads");
  set("vm.gc.ZGenerational", offers_z && (may_choose_mode || is_generational));
  set("vm.gc.ZSinglegen", offers_z && (may_choose_mode || !is_generational));

  const bool is_tiered = is_on("TieredCompilation");
  const bool has_top_tier = is_on("UseCompiler") && (!is_tiered || flags["TieredStopAtLevel"] == "4");
  set("vm.compiler1.enabled", is_on("UseCompiler") && is_tiered && flags["TieredStopAtLevel"] != "0");
  set("vm.compiler2.enabled",
      has_top_tier && flags.contains("DoEscapeAnalysis") && !is_on("UseJVMCICompiler"));
  set("vm.graal.enabled", has_top_tier && is_on("UseJVMCICompiler"));
  set("vm.jvmci", flags.contains("EnableJVMCI") && !is_on("UseShenandoahGC"));
  set("vm.jvmci.enabled", is_on("EnableJVMCI"));
  set("vm.continuations", is_on("VMContinuations"));
  set("vm.hasJFR", flags.contains("FlightRecorder"));
  set("vm.flightRecorder",
      given_flags.contains("FlightRecorder") || given_flags.contains("StartFlightRecording"));

  // Only the minimal JVM lacks these.
  const bool is_whole = values["vm.flavor"] != "minimal";
  for (const char* feature : {"vm.cds", "vm.cds.custom.loaders", "vm.jvmti", "vm.hasSA"})
    set(feature, is_whole);
  return values;
}

constexpr std::string_view kCollectors = "G1 Parallel Serial Z Shenandoah Epsilon ConcMarkSweep";
constexpr std::string_view kCapabilities =
    "moving generational concurrent conservative events string_dedup jdk8_log unified_log weak ephemeron "
    "finalizer pin bulk atomic identity_hash metaspace code_cache placement counters breakpoints force "
    "stepping handles own_recording jdk";
// Parts of a JVM that OpenJDK's headers ask for, and that only a JVM has.
constexpr std::string_view kAbsentFeatures =
    "vm.debug vm.cds vm.jvmci vm.jvmti vm.graal.enabled vm.compiler1.enabled vm.compiler2.enabled vm.hasSA "
    "vm.continuations vm.musl vm.asan vm.ubsan vm.emulatedClient vm.flightRecorder vm.gc.ZGenerational "
    "vm.gc.ZSinglegen vm.jvmci.enabled vm.libgraal.enabled vm.aot vm.aot.enabled vm.hasDTrace "
    "vm.hasSAandCanAttach vm.rtm.cpu vm.rtm.compiler vm.cds.custom.loaders vm.cds.archived.java.heap "
    "vm.cds.write.archived.java.heap docker.support container.support systemd.support jdk.containerized "
    "jdk.static test.vm.gc.nvdimm";

std::string cpu_features() {
  std::string features;
  RE2::PartialMatch(read_file("/proc/cpuinfo"), R"((?m)^(?:flags|Features)\s*: (.*)$)", &features);
  return "[" + join(split_words(features), ", ") + "]";
}

std::map<std::string, std::string> read_fixed_values() {
  utsname system{};
  uname(&system);
  struct sysinfo memory {};
  sysinfo(&memory);
  const bool is_x64 = std::string_view(system.machine) == "x86_64";
  std::string short_version;
  RE2::PartialMatch(system.release, R"(^(\d+\.\d+))", &short_version);
  std::map<std::string, std::string> values = {
      {"os.name", system.sysname},
      {"os.family", lower_case(system.sysname)},
      {"os.arch", is_x64 ? "amd64" : system.machine},
      {"os.simpleArch", is_x64 ? "x64" : system.machine},
      {"vm.simpleArch", is_x64 ? "x64" : system.machine},
      {"os.version", system.release},
      {"os.simpleVersion", short_version},
      {"os.processors", std::to_string(usable_cores())},
      {"os.maxMemory", std::to_string(memory.totalram * memory.mem_unit)},
      {"os.maxSwap", std::to_string(memory.totalswap * memory.mem_unit)},
      // The release whose flags and events the bundled collectors follow.
      {"jdk.version", "17"},
      {"jdk.version.major", "17"},
      {"vm.bits", "64"},
      {"sun.arch.data.model", "64"},
      {"vm.flavor", "server"},
      {"vm.compMode", "Xmixed"},
      {"vm.pageSize", std::to_string(sysconf(_SC_PAGESIZE))},
      {"vm.cpu.features", cpu_features()},
  };
  for (const std::string& name : split_words(kAbsentFeatures)) values[name] = "false";
  return values;
}

const std::map<std::string, std::string>& fixed_values() {
  static const std::map<std::string, std::string> values = read_fixed_values();
  return values;
}

bool has_capability(const AllocatorInfo& allocator, std::string name) {
  std::ranges::replace(name, '_', '-');
  return allocator.capabilities.contains(name);
}

// Takes `prefix` off `name` if it is there.
bool consume(std::string_view& name, std::string_view prefix) {
  if (!name.starts_with(prefix)) return false;
  name.remove_prefix(prefix.size());
  return true;
}

}  // namespace

std::string collector_in(const std::vector<std::string>& flags) {
  static const RE2 choice(R"(-XX:\+Use()" + join(split_words(kCollectors), "|") + ")GC");
  std::string collector;
  for (const std::string& flag : flags) RE2::FullMatch(flag, choice, &collector);
  return collector;
}

Platform::Platform(std::string allocator, std::vector<std::string> flags, Describe describe, AskJvm ask_jvm)
    : allocator_(std::move(allocator)),
      flags_(std::move(flags)),
      describe_(std::move(describe)),
      ask_jvm_(std::move(ask_jvm)) {}

const std::map<std::string, std::string>& Platform::jvm_values() const {
  if (!jvm_values_) {
    const std::string home = allocator_.empty() || !ask_jvm_ ? "" : describe_(allocator_).jdk_home;
    jvm_values_ = home.empty() ? std::map<std::string, std::string>{}
                               : jvm_properties(ask_jvm_(home), collector_in(flags_));
  }
  return *jvm_values_;
}

std::vector<std::string> Platform::names() {
  std::vector<std::string> all = {"vm.gc", "vm.flagless", "vm.hasJFR", "allocator.name"};
  for (const auto& [name, value] : fixed_values()) all.push_back(name);
  for (const std::string& name : split_words(kCollectors)) all.push_back("vm.gc." + name);
  for (const std::string& name : split_words(kCapabilities)) all.push_back("allocator." + name);
  return all;
}

bool Platform::defines(const std::string& name) {
  static const std::vector<std::string> all = names();
  return name.starts_with("vm.opt.") || std::ranges::find(all, name) != all.end();
}

std::string Platform::value(const std::string& name, const TestDescription& test) const {
  if (!name.starts_with("os.") && jvm_values().contains(name)) return jvm_values().at(name);
  if (const auto fixed = fixed_values().find(name); fixed != fixed_values().end()) return fixed->second;
  if (!defines(name)) return "null";
  if (name == "vm.flagless") return fmt::to_string(is_flagless());
  if (name == "vm.hasJFR") return value("allocator.events", test);
  if (name == "allocator.name") return allocator_of(test).name;
  std::string_view rest = name;
  if (consume(rest, "allocator."))
    return fmt::to_string(has_capability(allocator_of(test), std::string(rest)));
  if (consume(rest, "vm.gc.")) return fmt::to_string(offers_collector(std::string(rest)));
  if (consume(rest, "vm.opt.final.")) {
    if (option_value(rest) != "null") return option_value(rest);
    return rest.starts_with("ClassUnloading") ? value("allocator.metaspace", test) : "false";
  }
  if (consume(rest, "vm.opt.")) return option_value(rest);
  const std::string chosen = collector_in(flags_);
  return chosen.empty() ? "null" : chosen;
}

AllocatorInfo Platform::allocator_of(const TestDescription& test) const {
  if (!allocator_.empty()) return describe_(allocator_);
  std::vector<std::string> flags = flags_;
  for (const Action& action : test.actions) {
    const std::vector<std::string>& own = action.type == ActionType::kStress ? action.words : action.flags;
    flags.insert(flags.end(), own.begin(), own.end());
  }
  return describe_(collector_in(flags) == "Parallel" ? "parallel" : "g1");
}

bool Platform::offers_collector(const std::string& collector) const {
  const std::string chosen = collector_in(flags_);
  if (!chosen.empty() && chosen != collector) return false;
  const bool is_bundled = collector == "G1" || collector == "Parallel";
  if (allocator_.empty()) return is_bundled;
  const AllocatorInfo allocator = describe_(allocator_);
  return allocator.name == lower_case(collector) ||
         std::ranges::any_of(allocator.options, [&](const AllocatorOption& option) {
           return option.spelling.ends_with("Use" + collector + "GC");
         });
}

std::string Platform::option_value(std::string_view option) const {
  std::string value = "null";
  for (std::string_view flag : flags_) {
    if (!consume(flag, "-XX:") || flag.empty()) continue;
    if ((flag.front() == '+' || flag.front() == '-') && flag.substr(1) == option) {
      value = fmt::to_string(flag.front() == '+');
    } else if (consume(flag, option) && consume(flag, "=")) {
      value = flag;
    }
  }
  return value;
}

bool Platform::is_flagless() const {
  if (const char* forced = std::getenv("TEST_VM_FLAGLESS")) return lower_case(forced) == "true";
  static const RE2 harmless(R"(-Xmixed|-Xmx.*|-XX:MaxRAMPercentage=.*|-XX:[+-]CreateCoredumpOnCrash)");
  return std::ranges::all_of(flags_, [](const std::string& flag) { return RE2::FullMatch(flag, harmless); });
}

std::set<std::string> host_platforms() {
  const auto& values = fixed_values();
  std::vector<std::string> details = {"all", values.at("os.arch"), values.at("os.simpleArch"),
                                      lower_case(values.at("os.version")), values.at("os.simpleVersion")};
  if (values.at("os.simpleArch") == "x64") details.emplace_back("x86_64");
  std::set<std::string> platforms;
  for (const std::string& detail : details) {
    platforms.insert("generic-" + detail);
    platforms.insert(values.at("os.family") + "-" + detail);
  }
  return platforms;
}

}  // namespace heapstress::suites
