#include "harness/model/event.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

namespace heapstress {
namespace {

template <typename Value>
const Value& field_value(const Event& event, std::string_view name, const char* type_name) {
  for (const EventField& field : event.fields) {
    if (field.name == name && std::holds_alternative<Value>(field.value)) return std::get<Value>(field.value);
  }
  throw std::out_of_range(fmt::format("{} has no {} field '{}'", event.type, type_name, name));
}

}  // namespace

bool Event::has(std::string_view name) const {
  return std::ranges::find(fields, name, &EventField::name) != fields.end();
}

uint64_t Event::number(std::string_view name) const { return field_value<uint64_t>(*this, name, "number"); }

const std::string& Event::text(std::string_view name) const {
  return field_value<std::string>(*this, name, "text");
}

}  // namespace heapstress
