// Storage for shadow records: a non-moving heap of size classes that is never swept.
//
// Time is divided into epochs by checkpoints. A checkpoint keeps the records that are still needed, and
// end_epoch sorts the spans into empty and partly kept ones. A thread then allocates by stepping over a span
// and skipping the kept cells. So a record stays valid from its birth to the first checkpoint that does not
// keep it, and the cost is constant for each allocation plus one step for each span at a checkpoint.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstring>
#include <mutex>
#include <vector>

#include "harness/base/mapped_memory.hpp"
#include "harness/shadow/shadow_object.hpp"

namespace heapstress {

class ShadowHeap {
 public:
  static constexpr uint32_t kSizeClasses = 128;

  // One thread's place in the span that it allocates from, for each size class.
  struct Cursors {
    struct Cursor {
      uint32_t epoch = 0;
      ShadowIndex next = 0, end = 0;
      bool has_kept_cells = false;
    };
    std::array<Cursor, kSizeClasses> by_class;
  };

  ShadowHeap(uint64_t max_heap_bytes, uint32_t threads);

  ShadowObject& operator[](ShadowIndex index) const {
    return *reinterpret_cast<ShadowObject*>(words_ + index);
  }
  uint64_t id_of(ShadowIndex index) const { return uint64_t{(*this)[index].birth_epoch} << 32 | index; }

  // A record with null slots, born in this epoch.
  inline ShadowIndex allocate(Cursors& cursors, hs_shape shape, uint32_t owner);
  ShadowIndex allocate_constant(Cursors& cursors, hs_ref word);
  // The record of a valid id, or null.
  ShadowIndex find(uint64_t id) const;
  bool is_valid(ShadowIndex index) const;

  // Whether any value without an id has been made, which a racing reader cannot name.
  bool has_anonymous_values() const { return has_anonymous_values_.load(std::memory_order_relaxed); }
  void note_anonymous_value() {
    if (!has_anonymous_values()) has_anonymous_values_ = true;
  }

  uint32_t epoch() const { return epoch_; }
  // The most that can be resident.
  uint64_t touched_bytes() const { return uint64_t{8} * kSpanWords * used_spans_; }
  uint64_t bytes_since_checkpoint() const { return handed_out_bytes_.load(std::memory_order_relaxed); }

  // During a checkpoint, from any thread, at most once for a record.
  void keep(ShadowIndex index) {
    __atomic_store_n(&(*this)[index].kept_epoch, epoch_, __ATOMIC_RELAXED);
    // Only a count of zero must be exact. Sampling the rest keeps walkers from fighting over these lines.
    constexpr uint32_t kSampleOneIn = 32;
    const std::atomic_ref kept_cells(spans_[index / kSpanWords].kept_cells);
    const uint32_t count = kept_cells.load(std::memory_order_relaxed);
    if (count == 0) {
      kept_cells.store(1, std::memory_order_relaxed);
    } else if (index * 0x9E3779B1U < UINT32_MAX / kSampleOneIn) {
      kept_cells.store(count + kSampleOneIn, std::memory_order_relaxed);
    }
  }
  bool is_kept(ShadowIndex index) const { return (*this)[index].kept_epoch == epoch_; }
  void end_epoch();

 private:
  static constexpr uint32_t kSpanWords = 2048;
  static constexpr uint32_t kPrefetchWords = 64;

  // A cell larger than a quarter of a span has a run of spans to itself, described by the first.
  struct Span {
    uint32_t size_class;
    uint32_t kept_cells;
  };
  struct OpenSpan {
    uint32_t number;
    bool has_kept_cells;
  };

  // Up to here each size is a class; above, there are four to each doubling.
  static constexpr uint32_t kExactClassWords = 16;

  static uint32_t size_class_of(uint32_t words) {
    if (words <= kExactClassWords) return words;
    const uint32_t doubling = std::bit_width(words - 1) - 5;
    return kExactClassWords + 4 * doubling + ((words - 1) >> (doubling + 2)) - 3;
  }

  static uint32_t cell_words_of(uint32_t size_class) {
    if (size_class <= kExactClassWords) return size_class;
    const uint32_t step = size_class - kExactClassWords - 1;
    return (5 + step % 4) << (step / 4 + 2);
  }

  [[gnu::noinline]] void refill(Cursors::Cursor& cursor, uint32_t size_class);
  OpenSpan take_span(uint32_t size_class);

  MappedMemory memory_, span_memory_;
  uint64_t* const words_;
  Span* const spans_;
  uint32_t epoch_ = 1;
  std::atomic<bool> has_anonymous_values_ = false;

  alignas(64) std::mutex spans_mutex_;
  std::atomic<uint32_t> used_spans_ = 1;  // the first is left out, so that no index is zero
  std::atomic<uint64_t> handed_out_bytes_ = 0;
  std::vector<uint32_t> empty_spans_;
  std::array<std::vector<OpenSpan>, kSizeClasses> open_spans_;
};

[[gnu::always_inline]] inline ShadowIndex ShadowHeap::allocate(Cursors& cursors, hs_shape shape,
                                                               uint32_t owner) {
  const uint32_t slot_words = (hs_shape_slot_count(shape) + payload_part_count(shape) + 1) / 2;
  const uint32_t size_class = size_class_of(sizeof(ShadowObject) / 8 + slot_words);
  const uint32_t cell_words = cell_words_of(size_class);
  Cursors::Cursor& cursor = cursors.by_class[size_class];
  ShadowIndex index = 0;
  do {
    if (cursor.epoch != epoch_ || cursor.next == cursor.end) refill(cursor, size_class);
    index = cursor.next;
    cursor.next += cell_words;
  } while (cursor.has_kept_cells && (*this)[index].kept_epoch == epoch_ - 1);

  __builtin_prefetch(words_ + index + kPrefetchWords, 1);
  ShadowObject& object = (*this)[index];
  object = {.birth_epoch = epoch_, .shape = shape, .owner = static_cast<uint16_t>(owner)};
  if (slot_words == 1) {
    std::memset(object.slots(), 0, 8);
  } else if (slot_words > 1) {
    std::memset(object.slots(), 0, size_t{8} * slot_words);
  }
  return index;
}

}  // namespace heapstress
