#include "harness/plugin/heap_flags.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "harness/base/errors.hpp"
#include "harness/base/text.hpp"
#include "harness/base/units.hpp"

namespace heapstress {
namespace {

constexpr uint64_t kSmallestHeapBytes = 2 * kMiB;
constexpr uint64_t kLargestHeapBytes = 1024 * kGiB;
constexpr uint64_t kLargestRegionBytes = 512 * kMiB, kLeastRegions = 12;

// One option that a flag sets.
struct FlagSetting {
  std::string name;
  std::string value;
  std::optional<bool> switched_on;
};

// Empty for a flag of an unknown form.
std::vector<FlagSetting> settings_of(const std::string& flag) {
  if (flag.starts_with("-Xmx")) return {{"MaxHeapSize", flag.substr(4)}};
  if (flag.starts_with("-Xms")) return {{"InitialHeapSize", flag.substr(4)}};
  if (flag.starts_with("-Xmn")) return {{"NewSize", flag.substr(4)}, {"MaxNewSize", flag.substr(4)}};
  if (flag == "-Xlog") return {{"Xlog", "all"}};
  if (flag.starts_with("-Xlog:")) return {{"Xlog", flag.substr(6)}};
  if (flag.starts_with("-XX:+") || flag.starts_with("-XX:-")) return {{flag.substr(5), "", flag[4] == '+'}};
  if (!flag.starts_with("-XX:")) return {};
  const size_t equals = std::min(flag.find('='), flag.size());
  return {{flag.substr(4, equals - 4), flag.substr(std::min(equals + 1, flag.size()))}};
}

// Options of one topic constrain each other, so a user who sets one takes over the topic.
std::string topic_of(const std::string& name) {
  if (name.find("NewSize") != std::string::npos || name == "NewRatio") return "young size";
  if (name == "MaxGCPauseMillis" || name == "GCPauseIntervalMillis") return "pause goal";
  if (name.ends_with("TenuringThreshold")) return "tenuring";
  if (name.ends_with("HeapFreeRatio")) return "free ratio";
  if (name.ends_with("GCThreads")) return "workers";
  if (name.ends_with("MetaspaceSize")) return "metaspace size";
  if (name.find("CodeCache") != std::string::npos || name.ends_with("CodeHeapSize")) return "code cache";
  return name;
}

const hs_option* find_option(const hs_plugin& plugin, const std::string& name) {
  const auto options = declared_options(plugin);
  const auto found = std::find_if(options.begin(), options.end(),
                                  [&](const hs_option& option) { return option.name == name; });
  return found == options.end() ? nullptr : &*found;
}

bool selects_collector(const FlagSetting& setting) {
  constexpr std::string_view kNames[] = {"UseG1GC", "UseParallelGC", "UseSerialGC", "UseZGC",
                                         "UseShenandoahGC"};
  return setting.switched_on && std::count(std::begin(kNames), std::end(kNames), setting.name) > 0;
}

bool is_unlock(const FlagSetting& setting) {
  return setting.switched_on && setting.name.starts_with("Unlock") && setting.name.ends_with("VMOptions");
}

[[noreturn]] void refuse_unknown(const hs_plugin& plugin, const std::string& flag, const std::string& name) {
  std::vector<std::string> names = {"MaxHeapSize", "-Xmx", "-Xms", "-Xmn"};
  for (const hs_option& option : declared_options(plugin)) names.emplace_back(option.name);
  throw UsageError(fmt::format("{} does not know the flag {}{}", plugin.name, flag, suggestion(name, names)));
}

}  // namespace

std::span<const hs_option> declared_options(const hs_plugin& plugin) {
  size_t count = 0;
  while (plugin.options != nullptr && plugin.options[count].name != nullptr) ++count;
  return {plugin.options, count};
}

std::string spelling_of(const hs_option& option) {
  if (option.name == std::string_view("Xlog")) return "-Xlog:WHAT";
  if (option.type == HS_OPTION_SWITCH) return fmt::format("-XX:+{}", option.name);
  const char* value = option.type == HS_OPTION_NUMBER ? "N" : option.type == HS_OPTION_SIZE ? "SIZE" : "TEXT";
  return fmt::format("-XX:{}={}", option.name, value);
}

std::optional<std::string> value_of_option(const std::vector<std::string>& flags, const std::string& name) {
  std::optional<std::string> value;
  for (const std::string& flag : flags) {
    for (const FlagSetting& setting : settings_of(flag)) {
      if (setting.name != name) continue;
      value = setting.switched_on ? fmt::format("{}", *setting.switched_on) : setting.value;
    }
  }
  return value;
}

uint64_t max_heap_bytes_for(const std::vector<std::string>& flags, uint64_t usual_bytes) {
  std::optional<uint64_t> max_bytes;
  uint64_t initial_bytes = 0;
  uint64_t young_bytes = 0;
  uint64_t region_bytes = 0;
  for (const std::string& flag : flags) {
    for (const FlagSetting& setting : settings_of(flag)) {
      if (setting.name == "MaxHeapSize") max_bytes = parse_size_bytes(setting.value, flag);
      if (setting.name == "InitialHeapSize") initial_bytes = parse_size_bytes(setting.value, flag);
      if (setting.name.ends_with("RegionSize") && !setting.switched_on)
        region_bytes = std::min(parse_size_bytes(setting.value, flag), kLargestRegionBytes);
      if (setting.name == "NewSize" || setting.name == "MaxNewSize") {
        young_bytes = std::min(parse_size_bytes(setting.value, flag), kLargestHeapBytes);
      }
    }
  }
  const uint64_t bytes = max_bytes.value_or(
      std::max({usual_bytes, initial_bytes, 2 * young_bytes, kLeastRegions * region_bytes}));
  if (bytes < kSmallestHeapBytes || bytes > kLargestHeapBytes) {
    throw UsageError(fmt::format("-Xmx: a heap of {} is outside the limits of {} to {}", format_bytes(bytes),
                                 format_bytes(kSmallestHeapBytes), format_bytes(kLargestHeapBytes)));
  }
  if (initial_bytes > bytes) {
    throw UsageError(fmt::format("the initial heap size (-Xms, {}) is above the maximum (-Xmx, {})",
                                 format_bytes(initial_bytes), format_bytes(bytes)));
  }
  return bytes;
}

std::vector<std::string> merge_flags(const hs_plugin& plugin, const std::vector<std::string>& preferred,
                                     const std::vector<std::string>& users) {
  std::vector<std::string> users_topics;
  for (const std::string& flag : users) {
    for (const FlagSetting& setting : settings_of(flag)) users_topics.push_back(topic_of(setting.name));
  }
  const auto applies = [&](const FlagSetting& setting) {
    const bool known = setting.name == "MaxHeapSize" || find_option(plugin, setting.name) != nullptr;
    return known && std::count(users_topics.begin(), users_topics.end(), topic_of(setting.name)) == 0;
  };
  std::vector<std::string> merged;
  for (const std::string& flag : preferred) {
    const auto settings = settings_of(flag);
    if (std::all_of(settings.begin(), settings.end(), applies)) merged.push_back(flag);
  }
  merged.insert(merged.end(), users.begin(), users.end());
  return merged;
}

HeapFlags::HeapFlags(const hs_plugin& plugin, const std::vector<std::string>& flags)
    : values_(declared_options(plugin).size()) {
  for (const std::string& flag : flags) read(plugin, flag);
}

void HeapFlags::read(const hs_plugin& plugin, const std::string& flag) {
  const bool judges_flags_itself = (plugin.capabilities & HS_RAW_FLAGS) != 0;
  const auto settings = settings_of(flag);
  if (settings.empty() && !judges_flags_itself) refuse_unknown(plugin, flag, flag.substr(0, 4));

  for (const FlagSetting& setting : settings) {
    const hs_option* option = find_option(plugin, setting.name);
    if (option == nullptr) {
      if (judges_flags_itself || setting.name == "MaxHeapSize" || is_unlock(setting)) continue;
      if (!selects_collector(setting)) refuse_unknown(plugin, flag, setting.name);
      if (*setting.switched_on) requested_collector_ = setting.name.substr(3, setting.name.size() - 5);
      continue;
    }
    if ((option->type == HS_OPTION_SWITCH) != setting.switched_on.has_value()) {
      throw UsageError(fmt::format("{}: write it as {}", flag, spelling_of(*option)));
    }
    hs_option_value& value = values_[option - plugin.options];
    if (option->type == HS_OPTION_SWITCH) value.number = *setting.switched_on ? 1 : 0;
    if (option->type == HS_OPTION_NUMBER) value.number = parse_count(setting.value, flag);
    if (option->type == HS_OPTION_SIZE) value.number = parse_size_bytes(setting.value, flag);
    if (option->type == HS_OPTION_TEXT) {
      const bool adds_to_earlier = setting.name == "Xlog" && value.is_set != 0;
      value.text =
          texts_.emplace_back(adds_to_earlier ? value.text + (" " + setting.value) : setting.value).c_str();
    }
    value.is_set = 1;
  }
}

}  // namespace heapstress
