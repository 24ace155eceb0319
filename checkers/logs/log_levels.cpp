// This reading of the flags shares no code with the collectors that write the logs.
#include "checkers/logs/log_levels.hpp"

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/split.hpp>
#include <set>

namespace heapstress {
namespace {

using TagSet = std::set<std::string>;

std::vector<std::string> parts_of(const std::string& text, char separator) {
  std::vector<std::string> parts;
  if (!text.empty()) boost::split(parts, text, [&](char letter) { return letter == separator; });
  return parts;
}

// TAG[+TAG...][*][=LEVEL]
void apply_selector(const std::string& selector, LogLevels& levels) {
  const size_t equals = selector.find('=');
  const std::string name = equals == std::string::npos ? "info" : selector.substr(equals + 1);
  const UnifiedLevel level = name == "info"    ? UnifiedLevel::kInfo
                             : name == "debug" ? UnifiedLevel::kDebug
                             : name == "trace" ? UnifiedLevel::kTrace
                                               : UnifiedLevel::kOff;
  std::string tag_list = selector.substr(0, equals);
  if (tag_list == "all") tag_list = "*";
  const bool is_open = tag_list.ends_with('*');
  if (is_open) tag_list.pop_back();
  const std::vector<std::string> tags = parts_of(tag_list, '+');
  const TagSet wanted(tags.begin(), tags.end());

  const auto apply = [&](const TagSet& tag_set, UnifiedLevel& target) {
    if (is_open ? std::ranges::includes(tag_set, wanted) : tag_set == wanted) target = level;
  };
  apply({"gc"}, levels.gc);
  apply({"gc", "phases"}, levels.phases);
  apply({"gc", "heap"}, levels.heap);
  apply({"gc", "metaspace"}, levels.metaspace);
  apply({"gc", "cpu"}, levels.cpu);
}

// SELECTORS[:OUTPUT[:DECORATORS]]
void apply_xlog(const std::string& value, LogLevels& levels) {
  if (value == "disable") return apply_selector("all=off", levels);
  std::vector<std::string> parts = parts_of(value, ':');
  parts.resize(2);
  const bool reaches_case_log = TagSet{"", "stdout", "stderr", "gc.log", "file=gc.log"}.contains(parts[1]);
  if (!reaches_case_log || value == "async") return;
  for (const std::string& selector : parts_of(parts[0].empty() ? "all" : parts[0], ',')) {
    apply_selector(selector, levels);
  }
}

void read_switch(const std::string& flag, const std::string& name, bool& value) {
  if (flag == "-xx:+" + name || flag == "-xx:-" + name) value = flag[4] == '+';
}

}  // namespace

LogLevels log_levels_of(const std::vector<std::string>& flags, bool has_jdk8_format) {
  LogLevels levels;
  bool prints = false;
  bool prints_details = false;
  std::optional<Jdk8Level> named_level;
  for (std::string flag : flags) {
    boost::to_lower(flag);
    read_switch(flag, "printgc", prints);
    read_switch(flag, "printgcdetails", prints_details);
    read_switch(flag, "usestringdeduplication", levels.deduplicates);
    if (flag == "-xlog" || flag.starts_with("-xlog:"))
      apply_xlog(flag.substr(std::min<size_t>(flag.size(), 6)), levels);
    int level = 0;
    for (const std::string name : {"none", "fine", "finer", "finest"}) {
      if (flag == "-xx:g1loglevel=" + name) named_level = static_cast<Jdk8Level>(level);
      ++level;
    }
  }
  if (has_jdk8_format) {
    levels.jdk8 = named_level.value_or(prints_details ? Jdk8Level::kFiner
                                       : prints       ? Jdk8Level::kFine
                                                      : Jdk8Level::kNone);
  } else if (prints || prints_details) {
    apply_selector(prints_details ? "gc*" : "gc", levels);
  }
  return levels;
}

}  // namespace heapstress
