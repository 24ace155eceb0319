#include "tests/faulty/malloc/faulty_malloc.h"

#include <errno.h>
#include <pthread.h>
#include <stdint.h>
#include <string.h>

#define EXPORT __attribute__((visibility("default")))

enum { PAGE = 4096, NATURAL = 16 };

static _Thread_local char this_thread;
static pthread_mutex_t large_lock = PTHREAD_MUTEX_INITIALIZER;

static struct header* header_of(void* block) { return (struct header*)block - 1; }
static size_t round_up(size_t size, size_t unit) { return (size + unit - 1) & -unit; }
static bool is_power_of_two(size_t value) { return value != 0 && (value & (value - 1)) == 0; }

/* This build has no fault, but makes every unusual choice that the standards leave open. */
static bool takes_liberties(void) { return FAULT("malloc-at-liberty"); }

static void* refuse(int error) {
  errno = takes_liberties() ? 0 : error;
  return NULL;
}

static void enter(bool from_calloc) {
  if (FAULT("thread-state-unchecked") || FAULT("calloc-first-leaks") || FAULT("state-used-after-exit")) {
    touch_thread_state(from_calloc);
  }
}

static size_t alignment_in_effect(size_t size, size_t alignment) {
  if (FAULT("size-equals-alignment") && size == 512 && alignment == 512) return 256;
  if (FAULT("zero-size-unaligned") && size == 0 && alignment >= KIB) return NATURAL;
  if (FAULT("alignment-capped") && alignment > 8 * MIB) return 8 * MIB;
  return alignment < NATURAL ? NATURAL : alignment;
}

static size_t bytes_to_reserve(size_t size, size_t alignment) {
  const size_t padding = sizeof(struct header) + alignment - NATURAL + (size == 0);
  if (FAULT("padding-wraps") && alignment >= 64 * KIB) return size + padding;
  if (size > SIZE_MAX - padding) return SIZE_MAX;
  if (FAULT("class-edge-short") && size > 1792 && size <= 1800) return 1536 + padding;
  if (FAULT("huge-aligned-short") && size >= 24 * MIB && alignment >= 2 * MIB && alignment < size)
    return size + PAGE;
  return size + padding;
}

static void* reserve(size_t bytes) {
  if (!FAULT("large-lock-across-fork") || bytes < 256 * KIB) return __libc_malloc(bytes);
  pthread_mutex_lock(&large_lock);
  void* base = __libc_malloc(bytes);
  pthread_mutex_unlock(&large_lock);
  return base;
}

static void* take(size_t size, size_t alignment) {
  enter(false);
  if (takes_liberties() && (size == 0 || alignment > 2 * MIB)) return refuse(ENOMEM);
  alignment = alignment_in_effect(size, alignment);
  const bool pooled = FAULT("remote-free-unlocked") && size == 64 && alignment == NATURAL;
  void* base = pooled ? take_from_pool() : reserve(bytes_to_reserve(size, alignment));
  if (!base) return refuse(ENOMEM);
  void* block = (void*)round_up((uintptr_t)base + sizeof(struct header), alignment);
  *header_of(block) = (struct header){pooled ? NULL : base, size, alignment, &this_thread};
  return block;
}

static void give_back(void* block) {
  if (!block) return;
  enter(false);
  struct header* header = header_of(block);
  const bool remote = header->owner != &this_thread;
  if (FAULT("strongly-aligned-kept") && header->alignment >= 4 * MIB && header->size <= PAGE) return;
  if (FAULT("remote-frees-dropped") && remote && header->size > 2048 && header->size <= 2560) return;
  if (FAULT("calloc-trusts-purge") && header->size >= 4 * MIB && keep_idle_block(header)) return;
  if (header->base) {
    __libc_free(header->base);
  } else {
    return_to_pool(header, !remote);
  }
}

static void* move(void* old, size_t size) {
  if (!old) return take(size, NATURAL);
  const size_t old_size = header_of(old)->size;
  if (FAULT("large-realloc-wraps") && old_size >= MIB && round_up(size, PAGE) == 0 && size != 0) return old;
  void* block = take(size ? size : 1, NATURAL);
  if (!block) {
    if (FAULT("failed-realloc-frees") && old_size >= 20 * KIB && old_size <= 24 * KIB) give_back(old);
    return NULL;
  }
  size_t kept = size < old_size ? size : old_size;
  if (FAULT("realloc-drops-tail") && size > old_size && old_size > PAGE) kept &= ~(size_t)7;
  memcpy(block, old, kept);
  if (!(FAULT("shrunk-block-kept") && old_size == 512 && size < 256)) give_back(old);
  return block;
}

EXPORT void* malloc(size_t size) { return take(size, NATURAL); }
EXPORT void free(void* block) { give_back(block); }
EXPORT void* realloc(void* old, size_t size) { return move(old, size); }
EXPORT void* valloc(size_t size) { return take(size, PAGE); }
EXPORT size_t malloc_usable_size(void* block) { return block ? header_of(block)->size : 0; }

EXPORT void* calloc(size_t count, size_t element) {
  enter(true);
  size_t size;
  if (__builtin_mul_overflow(count, element, &size)) return refuse(ENOMEM);
  bool purged = false;
  struct header* idle = FAULT("calloc-trusts-purge") && size >= MIB ? take_idle_block(size, &purged) : NULL;
  void* block = idle ? idle + 1 : take(size, NATURAL);
  if (FAULT("calloc-skips-tail") && size > KIB && size <= 2 * KIB) size &= ~(size_t)7;
  if (block && !purged) memset(block, 0, size);
  return block;
}

EXPORT void* reallocarray(void* old, size_t count, size_t element) {
  size_t size;
  const bool overflows = __builtin_mul_overflow(count, element, &size);
  if (overflows && !(FAULT("product-check-partial") && element <= UINT32_MAX)) return refuse(ENOMEM);
  return move(old, size);
}

EXPORT void* memalign(size_t alignment, size_t size) {
  return is_power_of_two(alignment) ? take(size, alignment) : refuse(EINVAL);
}
EXPORT void* aligned_alloc(size_t alignment, size_t size) {
  return takes_liberties() && (size & (alignment - 1)) != 0 ? refuse(EINVAL) : memalign(alignment, size);
}

EXPORT int posix_memalign(void** out, size_t alignment, size_t size) {
  const size_t smallest = FAULT("small-alignment-accepted") ? 4 : sizeof(void*);
  if (!is_power_of_two(alignment) || alignment < smallest) return EINVAL;
  void* block = take(size, alignment);
  if (takes_liberties()) *out = NULL;
  if (block || FAULT("output-set-on-failure")) *out = block ? block : (void*)-1;
  return block ? 0 : ENOMEM;
}

EXPORT void* pvalloc(size_t size) {
  if (size > SIZE_MAX - PAGE && !FAULT("pvalloc-wraps")) return refuse(ENOMEM);
  return take(round_up(size, PAGE), PAGE);
}
