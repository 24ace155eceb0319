// What the kit needs around it: a host with a clock that tests set, and flags.
#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "allocators/kit/runtime/options.hpp"

namespace heapstress::kit {

inline constexpr uint64_t kKiB = 1 << 10, kMiB = 1 << 20;

struct SeenEvent {
  std::string type;
  std::map<std::string, uint64_t> numbers;
  std::map<std::string, std::string> texts;
};

// The ABI's callbacks carry no context, so there is one at a time.
class FakeHost {
 public:
  FakeHost() { current = this; }
  ~FakeHost() { current = nullptr; }

  std::vector<SeenEvent> events_of(const std::string& type) const {
    std::vector<SeenEvent> found = events;
    std::erase_if(found, [&](const SeenEvent& event) { return event.type != type; });
    return found;
  }

  uint64_t clock_ns = 1'000'000'000;
  std::vector<SeenEvent> events;
  std::string log;
  const hs_host abi{.size = sizeof(hs_host),
                    .roots = no_roots,
                    .now_ns = [] { return current->clock_ns; },
                    .emit = keep_event,
                    .wants_event = [](const char*) { return 1; },
                    .write_log = [](const char* text, size_t length) { current->log.append(text, length); }};

 private:
  static const hs_root_range* no_roots(uint32_t* count) {
    *count = 0;
    return nullptr;
  }

  static void keep_event(const hs_event* event) {
    SeenEvent& seen = current->events.emplace_back(SeenEvent{event->type});
    for (const hs_field& field : std::span(event->fields, event->field_count)) {
      if (field.text != nullptr) {
        seen.texts[field.name] = field.text;
      } else {
        seen.numbers[field.name] = field.number;
      }
    }
  }

  static inline FakeHost* current = nullptr;
};

struct Flag {
  Flag(const char* flag_name, uint64_t number) : name(flag_name), value{1, number, nullptr} {}
  Flag(const char* flag_name, const char* text) : name(flag_name), value{1, 0, text} {}

  std::string_view name;
  hs_option_value value;
};
inline constexpr uint64_t kEnabled = 1, kDisabled = 0;

class FakeFlags {
 public:
  FakeFlags(std::initializer_list<std::span<const hs_option>> groups, std::initializer_list<Flag> flags)
      : declared_(join_options(groups)), values_(declared_.size() - 1) {
    for (const Flag& flag : flags) {
      const auto found = std::find_if(declared_.begin(), declared_.end() - 1,
                                      [&](const hs_option& option) { return option.name == flag.name; });
      values_.at(found - declared_.begin()) = flag.value;
    }
  }

  Options options() const { return {declared_.data(), {.values = values_.data()}}; }

 private:
  std::vector<hs_option> declared_;
  std::vector<hs_option_value> values_;
};

}  // namespace heapstress::kit
