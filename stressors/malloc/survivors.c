/* Memory that is kept but not leaked: a few long-lived blocks must not hold on to all the room around them.
 */
#include <stdio.h>

#include "harness/malloc/runtime/blocks.h"

enum { SURVIVING_ONE_IN = 64, LONGEST_BATCH = 1024, CONSUMER = 1, SHRINKING_FACTOR = 128 };

struct scattering {
  size_t size, count;
  bool producer_exits; /* after each batch, and leaves its slabs to others */
};

static struct block batch[LONGEST_BATCH];

static void produce_batch(void* data) {
  const struct scattering* scattering = data;
  for (size_t i = 0; i < scattering->count; ++i) allocate(&batch[i], call_of(MALLOC, scattering->size, 0));
}

static void free_all_but_survivors(void* data) {
  const struct scattering* scattering = data;
  for (size_t i = 0; i < scattering->count; ++i) (i % SURVIVING_ONE_IN == 0 ? abandon : release)(&batch[i]);
}

static void scatter_survivors(void* data) {
  const struct scattering* scattering = data;
  if (scattering->producer_exits) {
    start_helper(CONSUMER + 1);
    run_on(CONSUMER + 1, produce_batch, data);
    end_helper(CONSUMER + 1);
  } else {
    produce_batch(data);
  }
  run_on(CONSUMER, free_all_but_survivors, data);
}

/* With a page or a header for each block, that is far more than its size. These blocks stay live, and also
 * use up any free room that would absorb the first periods. */
static size_t room_for_one_block(size_t size, size_t count) {
  const size_t before = measure_footprint().resident_bytes;
  for (size_t i = 0; i < count; ++i) {
    allocate(batch, call_of(MALLOC, size, 0));
    abandon(batch);
  }
  return clamped((clamped(measure_footprint().resident_bytes, before, SIZE_MAX) - before) / count, size,
                 SIZE_MAX);
}

static void watch_scattering(void* data) {
  const struct scattering* scattering = data;
  start_helper(CONSUMER);
  char work[CALL_TEXT_BYTES];
  snprintf(work, sizeof work, "malloc(%zu) on %s, and free(p) of all but one in %d on another",
           scattering->size, scattering->producer_exits ? "a thread that then ends" : "one thread",
           SURVIVING_ONE_IN);
  const size_t survivor_bytes =
      scattering->count / SURVIVING_ONE_IN * room_for_one_block(scattering->size, scattering->count);
  expect_level_footprint((struct steady_work){
      scatter_survivors, data, scattering->count * scattering->size / 8, work, FOOTPRINT, survivor_bytes});
}

void scattered_survivors(void) {
  if (state->pool.frees_only_by_reset) skip_workload("the pool frees only by reset");
  const size_t largest = state->pool.is_pool ? clamped(state->pool.max_size_bytes, 16, 16 * KIB) : 16 * KIB;
  for (size_t size = 16; size <= largest; size = next_class(size)) {
    if (!is_class_worth_trying()) continue;
    const size_t count =
        clamped(256 * KIB / size / SURVIVING_ONE_IN, 1, LONGEST_BATCH / SURVIVING_ONE_IN) * SURVIVING_ONE_IN;
    in_child(watch_scattering, &(struct scattering){size, count, false});
    if ((size & (size - 1)) == 0) in_child(watch_scattering, &(struct scattering){size, count, true});
  }
}

static void shrink_and_keep(void* data) {
  const size_t size = *(const size_t*)data;
  allocate(batch, call_of(MALLOC, size, 0));
  resize(batch, call_of(REALLOC, size / SHRINKING_FACTOR, 0));
  abandon(batch);
}

static void watch_shrinking(void* data) {
  const size_t size = *(const size_t*)data;
  dense_limit_bytes = size;
  char work[CALL_TEXT_BYTES];
  snprintf(work, sizeof work, "malloc(%zu), shrunk by realloc(p, %zu) and kept", size,
           size / SHRINKING_FACTOR);
  expect_level_footprint((struct steady_work){shrink_and_keep, data, size / 8, work, FOOTPRINT,
                                              size / SHRINKING_FACTOR + 4 * KIB, true});
}

/* A small block may stay in its size class when it shrinks. A large one must give up its tail. */
void shrunk_survivors(void) {
  if (!offered(REALLOC)) skip_workload("the library has no realloc");
  for (size_t scale = 256 * KIB; scale <= (state->settings.deep ? 32 : 4) * MIB; scale *= 2) {
    size_t size = scale + random_below(scale / 2);
    in_child(watch_shrinking, &size);
  }
}
