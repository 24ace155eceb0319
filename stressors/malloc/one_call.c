/* Repeats one call on a fresh heap, as a short reproducer does, to learn whether that shows the fault. */
#include "harness/malloc/runtime/blocks.h"

void one_call(void) {
  static struct block blocks[MOST_PROBE_REPEATS];
  const struct call call = state->settings.probe;
  const size_t bytes = requested_bytes(&call);
  dense_limit_bytes = 128 * MIB;
  for (size_t i = 0; i < state->settings.probe_repeats; ++i) {
    if (call.has_block) {
      allocate(&blocks[i], call_of(MALLOC, call.old_size, 0));
      resize(&blocks[i], call);
      continue;
    }
    if (call.entry == CALLOC && !is_impossible(bytes)) {
      allocate(&blocks[i], call_of(MALLOC, bytes, 0));
      release(&blocks[i]);
    }
    allocate(&blocks[i], call);
  }
}
