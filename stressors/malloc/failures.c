/* A5: how a failure is reported. */
#include <signal.h>
#include <unistd.h>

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
  for (enum entry entry = FREE; entry < ENTRY_COUNT; ++entry) {
    if (!offered(entry)) continue;
    const struct call call = call_of(entry, 64, 64);
    const size_t result = perform(&call, NULL, NULL);
    if (entry == USABLE_SIZE && result != 0) {
      report(WRONG_USABLE_SIZE, &call, "malloc_usable_size(NULL) returned %zu, not 0", result);
    }
  }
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

static void on_refusal(int signal) {
  (void)signal;
  ++self->tallies[REFUSALS];
  _exit(0);
}

/* Nothing here catches std::bad_alloc, so a proper refusal ends in abort. So does the refusal of a library
 * that was built without exceptions. */
static void call_throwing_new(void* call) {
  signal(SIGABRT, on_refusal);
  close(STDERR_FILENO);
  try_once(*(const struct call*)call);
}

void new_failures(void) {
  for (enum entry entry = MALLOC; entry < FREE; ++entry) {
    if (!throws(entry) || !offered(entry)) continue;
    for (size_t i = 0; i < LENGTH(impossible_sizes); ++i) {
      struct call call = call_of(entry, impossible_sizes[i], 64);
      in_child(call_throwing_new, &call);
    }
  }
  /* Without operators of the library's own, those of the C++ runtime rely on this. */
  try_once(call_of(MALLOC, SIZE_MAX, 0));
}
