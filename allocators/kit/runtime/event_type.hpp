#pragma once

#include <heapstress/host.h>

#include <cstdint>
#include <initializer_list>

namespace heapstress::kit {

inline hs_field field(const char* name, uint64_t number) { return {name, nullptr, number}; }
inline hs_field text_field(const char* name, const char* text) { return {name, text, 0}; }

// One type of event. Emitting a type that nothing reads costs a branch.
class EventType {
 public:
  EventType(const hs_host& host, const char* name)
      : host_(host), name_(name), wanted_(host.wants_event(name) != 0) {}

  bool wanted() const { return wanted_; }

  void emit(std::initializer_list<hs_field> fields) const { emit(0, 0, fields); }
  void emit(uint64_t start_ns, uint64_t duration_ns, std::initializer_list<hs_field> fields) const {
    if (!wanted_) return;
    const hs_event event{name_, start_ns, duration_ns, fields.begin(), static_cast<uint32_t>(fields.size())};
    host_.emit(&event);
  }

 private:
  const hs_host& host_;
  const char* name_;
  bool wanted_;
};

}  // namespace heapstress::kit
