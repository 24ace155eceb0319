#include "harness/instrumented/schedule_choice.hpp"

#include <fmt/format.h>

#include <charconv>

#include "harness/base/errors.hpp"

namespace heapstress {

ScheduleChoice schedule_of(const CaseSpec& spec) {
  ScheduleChoice choice;
  const auto found = spec.environment.find(kScheduleVariable);
  if (found == spec.environment.end()) return choice;
  const char* next = found->second.c_str();
  for (uint64_t* number : {&choice.variant, &choice.only_site, &choice.first_hold, &choice.last_hold}) {
    const auto [end, error] = std::from_chars(next, found->second.c_str() + found->second.size(), *number);
    if (error == std::errc() && *end == '\0') return choice;
    if (error != std::errc() || *end != ':') break;
    next = end + 1;
  }
  throw UsageError(fmt::format("{} must be up to four numbers with colons between them, and is '{}'",
                               kScheduleVariable, found->second));
}

CaseSpec with_schedule(CaseSpec spec, const ScheduleChoice& choice) {
  std::string& text = spec.environment[kScheduleVariable] = std::to_string(choice.variant);
  if (choice.only_site != 0 || choice.first_hold != 1 || choice.last_hold != UINT64_MAX)
    text += fmt::format(":{}:{}:{}", choice.only_site, choice.first_hold, choice.last_hold);
  return spec;
}

}  // namespace heapstress
