#pragma once

#include <cstdint>
#include <vector>

#include "harness/trace/event_types.hpp"
#include "harness/trace/jfr/encoding.hpp"

namespace heapstress::jfr {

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
