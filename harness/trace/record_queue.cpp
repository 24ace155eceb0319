// A ring of words. A producer reserves room by advancing the head, fills it, and publishes it by storing the
// record's length in its first word. The consumer waits for that word, zeroes the record and advances the
// tail, so all free room is zero.
//
// Head and tail share one atomic word. That lets the consumer move both back to the start whenever the ring
// is empty, so that a large ring costs only as many pages as its worst backlog.
#include "harness/trace/record_queue.hpp"

#include <thread>
#include <utility>

namespace heapstress {
namespace {

uint32_t head_of(uint64_t ends) { return static_cast<uint32_t>(ends); }
uint32_t tail_of(uint64_t ends) { return static_cast<uint32_t>(ends >> 32); }
uint64_t make_ends(uint32_t head, uint32_t tail) { return uint64_t{tail} << 32 | head; }

}  // namespace

RecordQueue::RecordQueue(uint32_t capacity_words)
    : capacity_words_(capacity_words), memory_(capacity_words * sizeof(uint64_t)) {}

bool RecordQueue::try_push(Record record) noexcept {
  const auto length = static_cast<uint32_t>(record.size() + 1);
  uint64_t ends = ends_.load(std::memory_order_relaxed);
  do {
    if (head_of(ends) - tail_of(ends) + length > capacity_words_) return false;
  } while (!ends_.compare_exchange_weak(ends, make_ends(head_of(ends) + length, tail_of(ends))));

  uint32_t position = head_of(ends);
  for (const uint64_t value : record) word(++position) = value;
  __atomic_store_n(&word(head_of(ends)), length, __ATOMIC_RELEASE);
  return true;
}

uint32_t RecordQueue::take_record(uint32_t position) {
  uint64_t length = 0;
  while ((length = __atomic_load_n(&word(position), __ATOMIC_ACQUIRE)) == 0) std::this_thread::yield();
  word(position) = 0;
  taken_.resize(length - 1);
  for (uint64_t& value : taken_) value = std::exchange(word(++position), 0);
  return static_cast<uint32_t>(length);
}

void RecordQueue::drain(const std::function<void(Record)>& consume) {
  const uint64_t ends = ends_.load();
  for (uint32_t position = tail_of(ends); position != head_of(ends);) {
    const uint32_t length = take_record(position);
    position += length;
    ends_.fetch_add(make_ends(0, length));
    consume(taken_);
  }
  uint64_t empty = make_ends(head_of(ends), head_of(ends));
  ends_.compare_exchange_strong(empty, 0);
}

}  // namespace heapstress
