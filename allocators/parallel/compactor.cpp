#include "allocators/parallel/compactor.hpp"

#include <cstring>

#include "allocators/kit/tracing/gc_word.hpp"

namespace heapstress::parallel {
namespace {

// Small enough to stay in the cache between adjusting and moving.
constexpr size_t kChunkBytes = 128 << 10;

// Calls visit(Range) for each stretch of adjacent marked objects that start in `range`, in order. The objects
// of a stretch are not read again once it has been visited.
template <class Visit>
void for_each_live_stretch(const kit::MarkBitmap& bitmap, Range range, Visit visit) {
  for (Address start = bitmap.next_marked(range.start, range.end); start < range.end;) {
    Address end = kit::end_of(kit::object_at(start));
    while (end < range.end && bitmap.is_marked(kit::object_at(end))) end = kit::end_of(kit::object_at(end));
    visit(Range{start, end});
    start = bitmap.next_marked(end, range.end);
  }
}

}  // namespace

Compactor::Compactor(const hs_host& host, Generations& heap, kit::Runtime& runtime, kit::Gang& gang)
    : Tracer(&gang),
      host_(host),
      heap_(heap),
      runtime_(runtime),
      gang_(gang),
      bitmap_(heap.whole().start, heap.whole().bytes()),
      marker_(gang, bitmap_),
      map_(heap.whole()) {}

size_t Compactor::run(FullRecord& record) {
  const auto timed = [&](kit::Span& span, auto phase) {
    const kit::ScopedSpan timer(host_, span);
    return phase();
  };
  record.references = timed(record.marking, [&] { return mark(); });
  const size_t live_bytes = timed(record.summary, [&] { return summarize(); });
  timed(record.adjust_roots, [&] { adjust_roots(); });
  timed(record.compaction, [&] { compact(); });
  timed(record.post_compact, [&] { clear_side_tables(); });
  return live_bytes;
}

kit::ReferenceCounts Compactor::mark() {
  kit::RootSet& roots = runtime_.gather_roots(kit::RootScope::kStrong);
  marker_.trace(
      [&](unsigned worker) { roots.claim_all([&](hs_ref* root) { marker_.mark(*root, worker); }); });
  return runtime_.finish_marking(*this);
}

size_t Compactor::summarize() {
  chunks_.clear();
  for (const Range& used : heap_.used_ranges()) {
    for (Address start = used.start; start < used.end; start += kChunkBytes) {
      chunks_.push_back({{start, std::min(start + kChunkBytes, used.end)}});
    }
  }
  gang_.for_each_index(chunks_.size(), [&](unsigned, size_t index) { find_live_words(chunks_[index]); });

  Address destination = heap_.whole().start;
  unmoved_end_ = destination;
  for (const Chunk& chunk : chunks_) {
    destination = map_.assign(chunk.range, destination);
    if (destination == chunk.range.end) unmoved_end_ = destination;
  }
  return destination - heap_.whole().start;
}

void Compactor::find_live_words(Chunk& chunk) {
  for_each_live_stretch(bitmap_, chunk.range, [&](Range live) {
    map_.add_live(live);
    chunk.live_end = live.end;
  });
}

void Compactor::adjust_roots() {
  kit::RootSet& roots = runtime_.gather_roots(kit::RootScope::kAll);
  gang_.run([&](unsigned worker) {
    if (worker == 0) runtime_.for_each_weak_slot([&](hs_ref* slot) { adjust(*slot); });
    roots.claim_all([&](hs_ref* root) { adjust(*root); });
  });
}

void Compactor::compact() {
  std::vector<std::atomic<bool>> has_moved(chunks_.size());
  kit::IndexClaimer claimer(chunks_.size());
  gang_.run([&](unsigned worker) {
    size_t first_unchecked = 0;
    while (const auto index = claimer.claim()) {
      const Chunk& chunk = chunks_[*index];
      if (chunk.live_end != 0) {
        adjust_objects(chunk, worker);
        const Address destination_end =
            map_.destination_of(chunk.live_end - kit::kWordBytes) + kit::kWordBytes;
        for (; first_unchecked < *index && chunks_[first_unchecked].range.start < destination_end;
             ++first_unchecked) {
          const std::atomic<bool>& in_the_way = has_moved[first_unchecked];
          if (!kit::spin_until([&] { return in_the_way.load(); })) in_the_way.wait(false);
        }
        if (chunk.live_end > unmoved_end_) move_objects(chunk);
      }
      has_moved[*index] = true;
      has_moved[*index].notify_all();
    }
  });
}

void Compactor::adjust_objects(const Chunk& chunk, unsigned worker) {
  const bool is_young = chunk.range.start >= heap_.young().start;
  bitmap_.for_each_marked(chunk.range.start, chunk.range.end, [&](hs_ref object) {
    for (hs_ref& slot : kit::slots_of(object)) adjust(slot);
    const Address destination = map_.destination_of(kit::address_of(object));
    heap_.starts.record(destination, destination + hs_object_bytes(object));
    if (is_young &&
        runtime_.dedup.is_candidate(object->shape, kit::GcWord::load(object).age(), /*promoted=*/true)) {
      runtime_.dedup.enqueue(worker, kit::object_at(destination));
    }
  });
}

void Compactor::move_objects(const Chunk& chunk) {
  for_each_live_stretch(bitmap_, chunk.range, [&](Range live) {
    const Address destination = map_.destination_of(live.start);
    if (destination != live.start)
      std::memmove(kit::object_at(destination), kit::object_at(live.start), live.bytes());
  });
}

// A card outside the used ranges may stay dirty, which at worst costs one needless scan.
void Compactor::clear_side_tables() {
  gang_.for_each_index(chunks_.size(), [&](unsigned, size_t index) {
    const Range range = chunks_[index].range;
    bitmap_.clear(range.start, range.end);
    map_.clear(range);
    heap_.cards.fill(heap_.cards.card_of(range.start), heap_.cards.card_of(range.end - 1) + 1,
                     kit::CardTable::kClean);
  });
}

}  // namespace heapstress::parallel
