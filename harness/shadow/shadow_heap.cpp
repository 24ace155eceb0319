#include "harness/shadow/shadow_heap.hpp"

#include <algorithm>
#include <span>
#include <stdexcept>
#include <utility>

#include "harness/base/units.hpp"

namespace heapstress {
namespace {

uint64_t shadow_reservation_bytes(uint64_t max_heap_bytes, uint32_t threads) {
  constexpr uint64_t kIndexableBytes = 32 * kGiB - kMiB;
  // Most of this is room to spare, which must not crowd out the heap and the threads' stacks.
  const uint64_t allowed_bytes =
      (address_space_limit_bytes() - std::min(address_space_limit_bytes(), max_heap_bytes)) / 4 / kMiB * kMiB;
  return std::min(
      {kIndexableBytes, 16 * max_heap_bytes + kGiB + threads * kMiB, std::max(allowed_bytes, 4 * kMiB)});
}

}  // namespace

ShadowHeap::ShadowHeap(uint64_t max_heap_bytes, uint32_t threads)
    : memory_(shadow_reservation_bytes(max_heap_bytes, threads)),
      span_memory_(memory_.bytes() / 8 / kSpanWords * sizeof(Span)),
      hash_memory_(memory_.bytes() / sizeof(ShadowObject) * sizeof(uint64_t)),
      words_(memory_.as<uint64_t>()),
      spans_(span_memory_.as<Span>()) {
  memory_.prefer_huge_pages(2 * kMiB);
}

ShadowIndex ShadowHeap::allocate(Cursors& cursors, hs_shape shape, uint32_t owner) {
  ShadowIndex index = take_cell(cursors, shape);
  for (; index == 0; index = take_cell(cursors, shape))
    refill(cursors.by_class[size_class_of(shape)], size_class_of(shape));
  (*this)[index].start(shape, epoch_, owner);
  return index;
}

// The word takes the place of two slots. No thread owns a constant.
ShadowIndex ShadowHeap::allocate_constant(Cursors& cursors, hs_ref word) {
  const ShadowIndex index = allocate(cursors, hs_make_shape(2, 0), ShadowObject::kNoOwner);
  ShadowObject& record = (*this)[index];
  record.shape = 0;
  record.constant = true;
  *reinterpret_cast<hs_ref*>(&record + 1) = word;
  note_anonymous_value();
  return index;
}

bool ShadowHeap::is_valid(ShadowIndex index) const {
  if (index < kSpanWords || index / kSpanWords >= used_spans_.load(std::memory_order_relaxed)) return false;
  ShadowObject& object = (*this)[index];
  return object.birth_epoch == epoch_ || (object.birth_epoch != 0 && was_kept(object.read_sighting()));
}

// Few objects have one, so hashes lie apart. Each bears its record's epoch, since cells are used again.
uint32_t ShadowHeap::agree_on_hash(ShadowIndex index, uint32_t hash) const {
  ShadowObject& object = (*this)[index];
  const std::atomic_ref entry(hash_memory_.as<uint64_t>()[index / (sizeof(ShadowObject) / 8)]);
  uint64_t first = entry.load();
  if (first >> 32 == object.birth_epoch ||
      !entry.compare_exchange_strong(first, uint64_t{object.birth_epoch} << 32 | hash))
    return static_cast<uint32_t>(first);
  std::atomic_ref(object.is_hashed).store(true, std::memory_order_relaxed);
  if (!has_hashes_.load(std::memory_order_relaxed)) has_hashes_ = true;
  return hash;
}

ShadowIndex ShadowHeap::find(uint64_t id) const {
  const auto index = static_cast<ShadowIndex>(id);
  return is_valid(index) && id_of(index) == id ? index : 0;
}

void ShadowHeap::refill(Cursors::Cursor& cursor, uint32_t size_class) {
  const uint32_t cell_words = cell_words_of(size_class);
  const uint32_t words = cell_words > kSpanWords / 4 ? cell_words : kSpanWords / cell_words * cell_words;
  const OpenSpan span = take_span(size_class);
  cursor = {epoch_, span.number * kSpanWords, span.number * kSpanWords + words, span.has_kept_cells};
  handed_out_bytes_.fetch_add(uint64_t{8} * words, std::memory_order_relaxed);
}

ShadowHeap::OpenSpan ShadowHeap::take_span(uint32_t size_class) {
  const std::lock_guard lock(spans_mutex_);
  auto& open = open_spans_[size_class];
  if (!open.empty()) {
    const OpenSpan span = open.back();
    open.pop_back();
    return span;
  }
  const uint32_t length = (cell_words_of(size_class) + kSpanWords - 1) / kSpanWords;
  uint32_t number = used_spans_;
  if (length == 1 && !empty_spans_.empty()) {
    number = empty_spans_.back();
    empty_spans_.pop_back();
  } else if (uint64_t{number + length} * kSpanWords * 8 <= memory_.bytes()) {
    used_spans_ += length;
  } else {
    throw std::length_error("the shadow graph is full at " + format_bytes(memory_.bytes()));
  }
  spans_[number].size_class = size_class;
  return {number, false};
}

void ShadowHeap::give_up_walk() {
  for (Span& span : std::span(spans_, used_spans_)) span.newly_watched_cells = span.unwatched_cells = 0;
  ++walk_;
}

void ShadowHeap::end_epoch() {
  empty_spans_.clear();
  for (auto& open : open_spans_) open.clear();

  for (uint32_t number = 1; number < used_spans_;) {
    Span& span = spans_[number];
    const uint32_t cell_words = cell_words_of(span.size_class);
    const uint32_t length = (cell_words + kSpanWords - 1) / kSpanWords;
    span.watched_cells = (keeps_all_watched_ ? span.watched_cells : 0) + span.newly_watched_cells;
    const uint32_t kept_cells = span.watched_cells + span.unwatched_cells;
    if (kept_cells == 0 && length == 1) {
      empty_spans_.push_back(number);
    } else if (kept_cells == 0) {
      open_spans_[span.size_class].push_back({number, false});
    } else if (cell_words <= kSpanWords / 4 && kept_cells * cell_words <= kSpanWords / 4 * 3) {
      // Stepping over a fuller span would cost more than its free cells are worth.
      open_spans_[span.size_class].push_back({number, true});
    }
    span.newly_watched_cells = span.unwatched_cells = 0;
    number += length;
  }
  // Low spans first, so that a small live set stays in few pages.
  std::reverse(empty_spans_.begin(), empty_spans_.end());
  handed_out_bytes_ = 0;
  if (!std::exchange(keeps_all_watched_, false)) last_whole_walk_ = walk_;
  last_walk_ = walk_++;
  ++epoch_;
}

}  // namespace heapstress
