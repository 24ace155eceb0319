#pragma once

#include <heapstress/tables.h>

#include <cstdint>
#include <initializer_list>
#include <mutex>
#include <set>
#include <string_view>

namespace heapstress::kit {

inline hs_field field(const char* name, uint64_t number) { return {name, nullptr, number}; }
inline hs_field text_field(const char* name, const char* text) { return {name, text, 0}; }

// One type of event. Emitting a type that nothing reads costs a branch.
class EventType {
 public:
  EventType(const hs_host& host, const char* name)
      : host_(host), name_(name), wanted_(host.wants_event(name) != 0) {
    const std::lock_guard lock(names_mutex_);
    names_.insert(name);
  }

  // Says which types the plugin has: those that it has made.
  static const hs_event_types_table* table() {
    static constexpr hs_event_types_table kTable{sizeof(hs_event_types_table),
                                                 [](hs_thread*, const char* type) {
                                                   const std::lock_guard lock(names_mutex_);
                                                   return names_.contains(type) ? 1 : 0;
                                                 }};
    return &kTable;
  }

  bool wanted() const { return wanted_; }

  void emit(std::initializer_list<hs_field> fields) const { emit(0, 0, fields); }
  void emit(uint64_t start_ns, uint64_t duration_ns, std::initializer_list<hs_field> fields) const {
    if (!wanted_) return;
    const hs_event event{name_, start_ns, duration_ns, fields.begin(), static_cast<uint32_t>(fields.size())};
    host_.emit(&event);
  }

 private:
  static inline std::mutex names_mutex_;
  static inline std::set<std::string_view> names_;

  const hs_host& host_;
  const char* name_;
  bool wanted_;
};

}  // namespace heapstress::kit
