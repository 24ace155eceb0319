// OpenJDK's suites ask the JVM through its test hooks. Here the same answers follow from its flags: a feature
// that was left out of a build has none.
#include "suites/engine/jvm_properties.hpp"

#include <re2/re2.h>

#include <set>

#include "harness/base/text.hpp"

namespace heapstress::suites {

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

}  // namespace heapstress::suites
