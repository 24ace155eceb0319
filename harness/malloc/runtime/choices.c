#include "harness/malloc/runtime/runtime.h"

/* splitmix64 */
uint64_t random_bits(void) {
  uint64_t z = self->random += UINT64_C(0x9E3779B97F4A7C15);
  z = (z ^ (z >> 30)) * UINT64_C(0xBF58476D1CE4E5B9);
  z = (z ^ (z >> 27)) * UINT64_C(0x94D049BB133111EB);
  return z ^ (z >> 31);
}

size_t random_below(size_t bound) { return (size_t)((unsigned __int128)random_bits() * bound >> 64); }
bool one_in(size_t count) { return random_below(count) == 0; }

size_t clamped(size_t value, size_t lowest, size_t highest) {
  if (value < lowest) return lowest;
  return value > highest ? highest : value;
}

static unsigned top_bit(size_t value) { return 63 - (unsigned)__builtin_clzl(value | 1); }

size_t next_class(size_t size) {
  const size_t step = size < 128 ? 16 : (size_t)1 << (top_bit(size) - 2);
  return size - size % step + step;
}

size_t random_size(size_t lowest, size_t highest) {
  const size_t scale =
      (size_t)1 << (top_bit(lowest) + random_below(top_bit(highest - 1) - top_bit(lowest) + 1));
  size_t size = scale + random_below(scale);
  if (one_in(4)) size = next_class(size) + random_below(3) - 1; /* faults gather at the edges of classes */
  return clamped(size, lowest, highest);
}

bool offered(enum entry entry) { return bound_entries[entry] && !(state->settings.left_out >> entry & 1); }

struct call call_of(enum entry entry, size_t size, size_t alignment) {
  return (struct call){
      .entry = entry, .size = size, .alignment = takes(entry, 'a') ? alignment : 0, .count = 1};
}

bool may_be_called(const struct call* call) {
  if (call->entry == POSIX_MEMALIGN && call->alignment < sizeof(void*)) return false;
  const bool modest = call->size <= MIB && call->alignment <= 4 * KIB && !is_capped();
  return offered(call->entry) && (modest || !throws(call->entry));
}

static struct call with_random_count(struct call call) {
  if (!takes(call.entry, 'c') || call.size == 0) return call;
  const size_t element = (size_t)1 << random_below((size_t)__builtin_ctzl(call.size) + 1);
  call.count = call.size / element;
  call.size = element;
  return call;
}

static struct call pick_call(const enum entry* entries, size_t count, size_t size, size_t alignment) {
  const size_t first = random_below(count);
  for (size_t i = 0; i < count; ++i) {
    const struct call call = call_of(entries[(first + i) % count], size, alignment);
    if (may_be_called(&call)) return with_random_count(call);
  }
  return call_of(MALLOC, size, 0);
}

struct call plain_call(size_t size) {
  static const enum entry entries[] = {CALLOC,    REALLOC,     REALLOCARRAY,      NEW,
                                       NEW_ARRAY, NEW_NOTHROW, NEW_ARRAY_NOTHROW, CALLOC};
  /* Some libraries write all of a large calloc, which would turn address space into resident memory. */
  if (one_in(2) || size > 4 * MIB) return call_of(MALLOC, size, 0);
  return pick_call(entries, LENGTH(entries), size, 0);
}

struct call aligned_call(size_t size, size_t alignment) {
  static const enum entry c_entries[] = {POSIX_MEMALIGN, ALIGNED_ALLOC, MEMALIGN};
  static const enum entry operators[] = {NEW_ALIGNED, NEW_ARRAY_ALIGNED, NEW_ALIGNED_NOTHROW,
                                         NEW_ARRAY_ALIGNED_NOTHROW};
  struct call call = offered(NEW_ALIGNED_NOTHROW) && one_in(4)
                         ? pick_call(operators, LENGTH(operators), size, alignment)
                         : pick_call(c_entries, LENGTH(c_entries), size, alignment);
  /* C11 lets aligned_alloc refuse any other size. */
  if (call.entry == ALIGNED_ALLOC) call.size = (size + alignment - 1) & -alignment;
  return call;
}

struct call any_call(size_t size) {
  static const enum entry page_entries[] = {VALLOC, PVALLOC};
  if (one_in(64)) return pick_call(page_entries, LENGTH(page_entries), size, 0);
  if (one_in(5)) return aligned_call(size, (size_t)8 << random_below(one_in(8) ? 11 : 5));
  return plain_call(size);
}

struct call resize_call(size_t size) {
  return with_random_count(call_of(offered(REALLOCARRAY) && one_in(4) ? REALLOCARRAY : REALLOC, size, 0));
}

static enum entry releasing_entry(enum entry origin) {
  const bool sized = state->pool.is_pool || one_in(2);
  if (!is_operator(origin)) {
    if (origin == ALIGNED_ALLOC && sized && offered(FREE_ALIGNED_SIZED)) return FREE_ALIGNED_SIZED;
    return origin <= REALLOCARRAY && sized && offered(FREE_SIZED) ? FREE_SIZED : FREE;
  }
  /* Each array form follows its scalar form. What a library lacks, the C++ runtime passes on to free. */
  const unsigned array = (origin - NEW) % 2;
  const enum entry plain = (takes(origin, 'a') ? DELETE_ALIGNED : DELETE) + array;
  const enum entry with_size = (takes(origin, 'a') ? DELETE_SIZED_ALIGNED : DELETE_SIZED) + array;
  if (sized && offered(with_size)) return with_size;
  if (offered(plain)) return plain;
  return offered(plain - array) ? plain - array : FREE;
}

struct call releasing_call(const struct call* origin) {
  struct call call = call_of(releasing_entry(origin->entry), requested_bytes(origin), origin->alignment);
  call.has_block = true;
  call.old_size = call.size;
  return call;
}
