// Storage for shadow records: a non-moving heap of size classes that is never swept.
//
// Time is divided into epochs by checkpoints. A checkpoint keeps the records that are still needed, and
// end_epoch sorts the spans into empty and partly kept ones. A thread then allocates by stepping over a span
// and skipping the kept cells. So a record stays valid from its birth to the first checkpoint that does not
// keep it, and the cost is constant for each allocation plus one step for each span at a checkpoint.
//
// A partial walk keeps all watched records without touching them. One that is given up leaves its number in
// some records, so the whole walk that follows it gets another.
#pragma once

#include <array>
#include <atomic>
#include <bit>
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

  ShadowRecords records() const { return ShadowRecords(words_); }
  ShadowObject& operator[](ShadowIndex index) const { return records()[index]; }
  uint64_t id_of(ShadowIndex index) const { return records().id_of(index); }

  // A record with null slots, born in this epoch.
  ShadowIndex allocate(Cursors& cursors, hs_shape shape, uint32_t owner);
  // A cell for the caller to start a record in, or null if the thread needs another span.
  inline ShadowIndex take_cell(Cursors& cursors, hs_shape shape) const;
  ShadowIndex allocate_constant(Cursors& cursors, hs_ref word);
  // The record of a valid id, or null.
  ShadowIndex find(uint64_t id) const;
  bool is_valid(ShadowIndex index) const;

  // Whether any value without an id has been made, which a racing reader cannot name.
  bool has_anonymous_values() const { return has_anonymous_values_.load(std::memory_order_relaxed); }
  void note_anonymous_value() {
    if (!has_anonymous_values()) has_anonymous_values_ = true;
  }

  // The first identity hash that any thread has given for this record.
  uint32_t agree_on_hash(ShadowIndex index, uint32_t hash) const;
  bool has_hashes() const { return has_hashes_.load(std::memory_order_relaxed); }

  uint32_t epoch() const { return epoch_; }
  // The most that can be resident.
  uint64_t touched_bytes() const { return (has_hashes() ? 10 : 8) * uint64_t{kSpanWords} * used_spans_; }
  uint64_t bytes_since_checkpoint() const { return handed_out_bytes_.load(std::memory_order_relaxed); }

  // ---- During a checkpoint

  uint32_t walk() const { return walk_; }
  // From any thread, once for each record that this walk gives a sighting.
  void count_kept(ShadowIndex index, bool is_watched) {
    // Only a count of zero must be exact. Sampling the rest keeps walkers from fighting over these lines.
    constexpr uint32_t kSampleOneIn = 32;
    Span& span = spans_[index / kSpanWords];
    const std::atomic_ref cells(is_watched ? span.newly_watched_cells : span.unwatched_cells);
    const uint32_t count = cells.load(std::memory_order_relaxed);
    if (count == 0) {
      cells.store(1, std::memory_order_relaxed);
    } else if (index * 0x9E3779B1U < UINT32_MAX / kSampleOneIn) {
      cells.store(count + kSampleOneIn, std::memory_order_relaxed);
    }
  }
  void keep_unseen(ShadowIndex index) {
    (*this)[index].sighting = Sighting(walk_, Sighting::kKeptUnseen, false);
    count_kept(index, false);
  }
  bool is_kept(ShadowIndex index) const {
    const Sighting sighting = (*this)[index].sighting;
    return sighting.place() != 0 && sighting.walks_before(walk_) == 0;
  }
  // Whether it is from the last checkpoint, or is a watched one from before.
  bool is_standing(Sighting sighting) const {
    return sighting.is_watched() || sighting.walks_before(last_walk_) == 0;
  }
  void give_up_walk();
  void keep_all_watched() { keeps_all_watched_ = true; }
  void end_epoch();

 private:
  static constexpr uint32_t kSpanWords = 2048;
  static constexpr uint32_t kPrefetchWords = 64;

  // A cell larger than a quarter of a span has a run of spans to itself, described by the first.
  struct Span {
    uint32_t size_class;
    uint32_t watched_cells;                         // before this walk
    uint32_t newly_watched_cells, unwatched_cells;  // that this walk has kept
  };
  struct OpenSpan {
    uint32_t number;
    bool has_kept_cells;
  };

  // Up to here each size is a class; above, there are four to each doubling.
  static constexpr uint32_t kExactClassWords = 16;

  static uint32_t size_class_of(hs_shape shape) {
    const uint32_t words = sizeof(ShadowObject) / 8 + ShadowObject::words_after_header(shape);
    if (words <= kExactClassWords) return words;
    const uint32_t doubling = std::bit_width(words - 1) - 5;
    return kExactClassWords + 4 * doubling + ((words - 1) >> (doubling + 2)) - 3;
  }

  static uint32_t cell_words_of(uint32_t size_class) {
    if (size_class <= kExactClassWords) return size_class;
    const uint32_t step = size_class - kExactClassWords - 1;
    return (5 + step % 4) << (step / 4 + 2);
  }

  bool was_kept(Sighting sighting) const {
    return sighting.place() != 0 &&
           sighting.walks_before(walk_) <= walk_ - (sighting.is_watched() ? last_whole_walk_ : last_walk_);
  }

  void refill(Cursors::Cursor& cursor, uint32_t size_class);
  OpenSpan take_span(uint32_t size_class);

  MappedMemory memory_, span_memory_, hash_memory_;
  uint64_t* const words_;
  Span* const spans_;
  uint32_t epoch_ = 1;
  uint32_t walk_ = 1, last_walk_ = 0, last_whole_walk_ = 0;  // the next or current one, and two that ended
  bool keeps_all_watched_ = false;
  std::atomic<bool> has_anonymous_values_ = false;
  mutable std::atomic<bool> has_hashes_ = false;

  alignas(64) std::mutex spans_mutex_;
  std::atomic<uint32_t> used_spans_ = 1;  // the first is left out, so that no index is zero
  std::atomic<uint64_t> handed_out_bytes_ = 0;
  std::vector<uint32_t> empty_spans_;
  std::array<std::vector<OpenSpan>, kSizeClasses> open_spans_;
};

[[gnu::always_inline]] inline ShadowIndex ShadowHeap::take_cell(Cursors& cursors, hs_shape shape) const {
  const uint32_t size_class = size_class_of(shape);
  const uint32_t cell_words = cell_words_of(size_class);
  Cursors::Cursor& cursor = cursors.by_class[size_class];
  ShadowIndex index = cursor.next;
  if (cursor.epoch != epoch_ || index == cursor.end) [[unlikely]] {
    return 0;
  }
  if (cursor.has_kept_cells) [[unlikely]] {
    while (was_kept((*this)[index].sighting)) {
      index += cell_words;
      if (index == cursor.end) return 0;
    }
  }
  __builtin_prefetch(words_ + index + kPrefetchWords, 1);
  cursor.next = index + cell_words;
  return index;
}

}  // namespace heapstress
