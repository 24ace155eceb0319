#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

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

}  // namespace heapstress::jfr
