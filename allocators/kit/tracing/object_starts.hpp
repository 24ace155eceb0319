#pragma once

#include <algorithm>
#include <span>

#include "allocators/kit/tracing/card_table.hpp"

namespace heapstress::kit {

/// For each card, how far back the object that covers its first word starts. Record every object and
/// filler of a space whose cards are scanned. Threads may record different objects at the same time.
class ObjectStarts {
 public:
  ObjectStarts(Address heap_start, size_t heap_bytes)
      : heap_start_(heap_start),
        memory_(divide_up(heap_bytes, kCardBytes) * sizeof(uint32_t)),
        words_back_(memory_.as<uint32_t>()) {}

  void record(Address start, Address end) {
    for (Address boundary = round_up(start, kCardBytes); boundary < end; boundary += kCardBytes) {
      words_back_[(boundary - heap_start_) >> kCardShift] =
          static_cast<uint32_t>((boundary - start) / kWordBytes);
    }
  }

  /// The object that covers `boundary`, which is the start of a card.
  hs_ref object_covering(Address boundary) const {
    return object_at(boundary - size_t{words_back_[(boundary - heap_start_) >> kCardShift]} * kWordBytes);
  }

 private:
  Address heap_start_;
  ReservedMemory memory_;
  uint32_t* words_back_;
};

/// Those slots of an object that lie in [from, limit).
inline std::span<hs_ref> slots_within(hs_ref object, Address from, Address limit) {
  const Address first = std::max(address_of(hs_slots(object)), from);
  const Address last = std::min(address_of(hs_payload(object)), limit);
  return {slot_at(first), first < last ? (last - first) / kWordBytes : 0};
}

}  // namespace heapstress::kit
