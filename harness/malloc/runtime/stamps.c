/* Each word of a block follows from the block's stamp and the word's offset. All such words share a tag in
 * their top bits, so another block's writing can be told from the allocator's own. */
#include <string.h>

#include "harness/malloc/runtime/checks.h"

enum { STAMP_TAG = 0xA5C3, EDGE_BYTES = 256, SPARSE_SPAN_COUNT = 8 };

static uint64_t stamp_word(uint64_t stamp, size_t offset) {
  return (uint64_t)STAMP_TAG << 48 | ((stamp + offset * UINT64_C(0x13C6EF372F)) & (UINT64_MAX >> 16));
}

struct span {
  size_t from, to; /* `from` is a multiple of 8 */
};

static size_t span_count(const struct block* block) { return block->dense ? 1 : SPARSE_SPAN_COUNT; }

static struct span span_of(const struct block* block, size_t index, size_t limit) {
  struct span span = {0, block->extent};
  if (!block->dense) {
    span.from = (block->extent - EDGE_BYTES) * index / (SPARSE_SPAN_COUNT - 1) & ~(size_t)7;
    if (index < SPARSE_SPAN_COUNT - 1) span.to = span.from + (index == 0 ? EDGE_BYTES : 8);
  }
  span.to = clamped(limit, span.from, span.to);
  return span;
}

void write_stamps(const struct block* block) {
  unsigned char* const start = block->start;
  const uint64_t stamp = block->stamp;
  for (size_t index = 0; index < span_count(block); ++index) {
    const struct span span = span_of(block, index, SIZE_MAX);
    size_t offset = span.from;
    for (; offset + 8 <= span.to; offset += 8)
      memcpy(start + offset, &(uint64_t){stamp_word(stamp, offset)}, 8);
    memcpy(start + offset, &(uint64_t){stamp_word(stamp, offset)}, span.to - offset);
  }
}

size_t find_changed_stamp(const struct block* block, size_t limit) {
  const unsigned char* const start = block->start;
  const uint64_t stamp = block->stamp;
  for (size_t index = 0; index < span_count(block); ++index) {
    const struct span span = span_of(block, index, limit);
    size_t offset = span.from;
    for (; offset + 8 <= span.to; offset += 8) {
      if (memcmp(start + offset, &(uint64_t){stamp_word(stamp, offset)}, 8) != 0) return offset;
    }
    if (memcmp(start + offset, &(uint64_t){stamp_word(stamp, offset)}, span.to - offset) != 0) return offset;
    self->counters[BYTES_VERIFIED] += span.to - span.from;
  }
  return SIZE_MAX;
}

bool holds_another_stamp(const struct block* block, size_t offset) {
  uint64_t word = 0;
  memcpy(&word, block->start + offset, clamped(block->extent - offset, 0, 8));
  return word >> 48 == STAMP_TAG && (uint32_t)word != (uint32_t)stamp_word(block->stamp, offset);
}

size_t find_nonzero_byte(const struct block* block) {
  for (size_t index = 0; index < span_count(block); ++index) {
    const struct span span = span_of(block, index, block->size);
    const unsigned char* bytes = block->start + span.from;
    const size_t length = span.to - span.from;
    if (length > 0 && (bytes[0] != 0 || memcmp(bytes, bytes + 1, length - 1) != 0)) {
      while (*bytes == 0) ++bytes;
      return (size_t)(bytes - block->start);
    }
    self->counters[BYTES_VERIFIED] += length;
  }
  return SIZE_MAX;
}
