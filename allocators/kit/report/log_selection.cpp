// A flag is SELECTORS[:OUTPUT[:DECORATORS]], and a selector is TAG[+TAG...][*][=LEVEL]. It matches the set of
// exactly those tags, in any order, and with a star every set that includes them. Later selectors win.
#include "allocators/kit/report/log_selection.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <string>
#include <vector>

#include "allocators/kit/runtime/options.hpp"

namespace heapstress::kit {
namespace {

using Words = std::vector<std::string_view>;

constexpr std::array<std::string_view, 6> kLevelNames{"trace", "debug", "info", "warning", "error", "off"};
constexpr std::array<std::string_view, static_cast<size_t>(LogTags::kCount)> kTagSetNames{
    "gc",       "gc,start",     "gc,init", "gc,task",    "gc,phases", "gc,phases,start", "gc,phases,task",
    "gc,heap",  "gc,metaspace", "gc,cpu",  "gc,marking", "gc,mmu",    "gc,promotion",    "stringdedup",
    "codecache"};

Words split_at(std::string_view text, char separator) {
  Words words;
  for (size_t end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
    words.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  words.push_back(text);
  return words;
}

bool is_one_of(std::string_view word, const Words& words) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

bool selects(std::string_view selector, std::string_view tag_set) {
  if (selector == "all") return true;
  const bool has_star = selector.ends_with('*');
  const Words wanted = split_at(selector.substr(0, selector.size() - (has_star ? 1 : 0)), '+');
  const Words present = split_at(tag_set, ',');
  const auto includes = [](const Words& whole, const Words& part) {
    return std::all_of(part.begin(), part.end(), [&](std::string_view tag) { return is_one_of(tag, whole); });
  };
  return includes(present, wanted) && (has_star || includes(wanted, present));
}

LogLevel parse_log_level(std::string_view name) {
  const auto found = std::find(kLevelNames.begin(), kLevelNames.end(), name);
  if (found == kLevelNames.end()) {
    throw OptionError(fmt::format("'{}' is not one of off, error, warning, info, debug and trace", name));
  }
  return static_cast<LogLevel>(found - kLevelNames.begin());
}

std::string known_tag_sets() {
  std::string list;
  for (const std::string_view name : kTagSetNames) list.append(" ").append(name);
  std::replace(list.begin(), list.end(), ',', '+');
  return list;
}

}  // namespace

std::string_view name_of(LogLevel level) { return kLevelNames[static_cast<size_t>(level)]; }
std::string_view name_of(LogTags tags) { return kTagSetNames[static_cast<size_t>(tags)]; }

void LogSelection::apply(std::string_view flags) {
  for (const std::string_view flag : split_at(flags, ' ')) {
    std::string lower(flag);
    for (char& letter : lower) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    try {
      apply_flag(lower);
    } catch (const OptionError& error) {
      throw OptionError(fmt::format("-Xlog:{}: {}", flag, error.what()));
    }
  }
}

void LogSelection::apply_flag(std::string_view flag) {
  if (flag == "disable") return levels_.fill(LogLevel::kOff);
  Words parts = split_at(flag, ':');
  if (parts.size() > 3) throw OptionError("output options are not supported");
  parts.resize(3);
  if (!is_one_of(parts[1], {"", "stdout", "stderr", "gc.log", "file=gc.log"})) {
    throw OptionError("the log always goes to gc.log in the case's folder, so no other file can be named");
  }
  for (const std::string_view selector : split_at(parts[0].empty() ? "all" : parts[0], ','))
    apply_selector(selector);
  if (!parts[2].empty()) apply_decorators(parts[2]);
}

void LogSelection::apply_selector(std::string_view selector) {
  const size_t equals = selector.find('=');
  const std::string_view tags = selector.substr(0, equals);
  const LogLevel level =
      equals == std::string_view::npos ? LogLevel::kInfo : parse_log_level(selector.substr(equals + 1));
  bool matched = false;
  for (size_t index = 0; index < levels_.size(); ++index) {
    if (!selects(tags, kTagSetNames[index])) continue;
    levels_[index] = level;
    matched = true;
  }
  // Silence from tags that we do not have is a wish that we can grant.
  if (!matched && level != LogLevel::kOff) {
    throw OptionError(fmt::format("nothing is logged under '{}'; there are{}", tags, known_tag_sets()));
  }
}

void LogSelection::apply_decorators(std::string_view decorators) {
  shows_uptime = shows_level = shows_tags = false;
  if (decorators == "none") return;
  for (const std::string_view decorator : split_at(decorators, ',')) {
    if (is_one_of(decorator, {"uptime", "u"})) {
      shows_uptime = true;
    } else if (is_one_of(decorator, {"level", "l"})) {
      shows_level = true;
    } else if (is_one_of(decorator, {"tags", "tg"})) {
      shows_tags = true;
    } else {
      throw OptionError(
          fmt::format("the decorator '{}' is not one of uptime, level, tags and none", decorator));
    }
  }
}

}  // namespace heapstress::kit
