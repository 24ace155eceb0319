#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// The JDK's garbage collection events: their fields, in order, and the units of those.
namespace heapstress {

// Stands where events were lost. Its field "count" says how many.
constexpr const char* kEventsDroppedType = "heapstress.EventsDropped";

// Precedes the events of a chunk whose ticks, which time them, disagree with its wall clock. The fields
// "byTicks" and "byWallClock" give the chunk's length in nanoseconds.
constexpr const char* kClocksDisagreeType = "heapstress.ClocksDisagree";

// The JDK's value for a span of time that does not apply.
constexpr uint64_t kNoTimespan = uint64_t{1} << 63;

enum class FieldKind {
  kBoolean,
  kUnsignedByte,
  kInt,
  kUnsignedInt,
  kLong,
  kUnsignedLong,
  kDouble,
  kBytes,
  kAddress,
  kTicks,
  kMilliseconds,
  kText,
  // An event gives these three by name, as text.
  kThread,
  kClass,
  kClassLoader,
  kStruct,
};

struct StructType;

struct FieldType {
  std::string name;
  FieldKind kind;
  const StructType* members = nullptr;  // of a kStruct
};

struct StructType {
  std::string name;
  std::vector<FieldType> fields;
};

// What precedes an event's own fields, beside its start time.
enum EventPrefix : uint32_t { kHasDuration = 1, kHasThread = 2, kHasStack = 4 };

struct EventType {
  std::string name;
  uint32_t prefix;
  std::vector<FieldType> fields;
};

// Null for a type that the JDK does not have, or that no collector of ours emits.
const EventType* find_event_type(std::string_view name);

// Whether the stack is captured for events of this type. Allocates nothing.
bool event_type_has_stack(std::string_view name) noexcept;

}  // namespace heapstress
