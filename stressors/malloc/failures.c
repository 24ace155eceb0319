/* A5: how a failure is reported. */
#include "harness/malloc/runtime/blocks.h"

static const size_t impossible_sizes[] = {
    SIZE_MAX,    SIZE_MAX - 4 * KIB, SIZE_MAX - MIB, (size_t)PTRDIFF_MAX + 1,
    PTRDIFF_MAX, (size_t)1 << 62,    (size_t)1 << 57};

static void try_once(struct call call) {
  struct block block = {0};
  allocate(&block, call);
  release(&block);
}

static void try_alignment(size_t alignment) {
  static const size_t sizes[] = {64, 1, 8, 1000, 5000, 100 * KIB, 3 * MIB, 0};
  if (alignment >= sizeof(void*) && (alignment & (alignment - 1)) == 0) return;
  for (size_t i = 0; i < LENGTH(sizes); ++i) try_once(call_of(POSIX_MEMALIGN, sizes[i], alignment));
}

static void pass_null_blocks(void) {
  if (state->pool.is_pool) return;
  for (enum entry entry = FREE; entry < USABLE_SIZE; ++entry) release_null(entry);
  ask_usable_size(&(struct block){0});
  try_once(call_of(REALLOC, 0, 0));
}

void failure_reports(void) {
  for (size_t alignment = 0; alignment <= 520; ++alignment) try_alignment(alignment);
  for (size_t power = 512; power != 0; power *= 2) {
    const size_t alignments[] = {power - 8, power - 1, power + 1, power + 8, power + power / 2, -power};
    for (size_t i = 0; i < LENGTH(alignments); ++i) try_alignment(alignments[i]);
  }
  for (enum entry entry = MALLOC; entry < FREE; ++entry) {
    if (throws(entry)) continue;
    for (size_t i = 0; i < LENGTH(impossible_sizes); ++i) {
      for (size_t alignment = 8; alignment <= 4 * MIB; alignment *= 2) {
        try_once(call_of(entry, impossible_sizes[i], alignment));
      }
    }
  }
  pass_null_blocks();
}

static void try_handlers(enum entry entry) {
  struct call call = call_of(entry, (size_t)1 << 57, 64);
  for (call.handler = HANDLER_GIVES_UP; call.handler <= HANDLER_THROWS; ++call.handler) try_once(call);
  if (state->settings.sanitized) return;
  call.size = 256 * MIB;
  cap_address_space(16 * MIB);
  try_once(call);
  lift_address_cap();
}

static void fail_new(void* data) {
  const enum entry entry = *(const enum entry*)data;
  for (size_t i = 0; i < LENGTH(impossible_sizes); ++i) try_once(call_of(entry, impossible_sizes[i], 64));
  try_handlers(entry);
}

void new_failures(void) {
  for (enum entry entry = NEW; entry < FREE; ++entry) {
    if (offered(entry)) in_child(fail_new, &entry);
  }
  /* Without operators of the library's own, those of the C++ runtime rely on this. */
  for (size_t i = 0; i < LENGTH(impossible_sizes); ++i) try_once(call_of(MALLOC, impossible_sizes[i], 0));
}
