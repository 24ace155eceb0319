#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "harness/trace/event_types.hpp"
#include "harness/trace/jfr/encoding.hpp"

namespace heapstress::jfr {

enum class Storage { kByte, kShort, kInt, kLong, kFloat, kDouble, kString, kFields };

struct DeclaredClass;

struct DeclaredField {
  std::string name;
  const DeclaredClass* type = nullptr;
  bool is_pooled = false;
  bool is_array = false;
  bool is_unsigned = false;
  bool is_in_ticks = false;
  uint64_t unit_ns = 0;  // of a span of time that is not in ticks
};

struct DeclaredClass {
  uint64_t id = 0;
  std::string name;
  Storage storage = Storage::kFields;
  bool is_event = false;
  bool is_simple = false;  // stands for its one field
  std::vector<DeclaredField> fields;
};

// By id. Fields point into the map, so it may be moved but not copied.
using DeclaredClasses = std::unordered_map<uint64_t, DeclaredClass>;

// Reads the body of a metadata record. Throws a FormatError.
DeclaredClasses decode_metadata(Decoder body);

// The classes that every file of ours declares.
enum ClassId : uint64_t {
  kBooleanId = 20,
  kByteId,
  kIntId,
  kLongId,
  kDoubleId,
  kStringId,
  kThreadId,
  kClassId,
  kClassLoaderId,
  kSymbolId,
  kMethodId,
  kFrameTypeId,
  kStackFrameId,
  kStackTraceId,
  kContentTypeId,
  kUnsignedId,
  kMemoryAddressId,
  kTimestampId,
  kTimespanId,
  kDataAmountId,
  kLabelId,
  kCategoryId,
  kFirstStructId = 50,
  kFirstEventId = 64,
};

// The body of a metadata record, in which events[i] has the id kFirstEventId + i.
Encoder encode_metadata(const std::vector<EventType>& events, uint64_t metadata_id, uint64_t ticks);

}  // namespace heapstress::jfr
