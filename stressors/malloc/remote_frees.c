/* A9: blocks that other threads free must find their way back to the thread that allocates. */
#include <stdio.h>

#include "harness/malloc/runtime/blocks.h"

enum { BATCH_CAPACITY = 4096 };

/* The queue is one batch for each consumer. The first consumer never allocates. */
struct consumer {
  struct thread thread;
  sem_t filled, emptied;
  size_t count; /* zero ends the thread */
  struct block batch[BATCH_CAPACITY];
};

struct size_range {
  size_t lowest, highest, bytes_per_class;
};

static struct consumer consumers[MOST_THREADS];
static int consumer_count;

static void consume(void* data) {
  struct consumer* consumer = data;
  for (await(&consumer->filled); consumer->count > 0; await(&consumer->filled)) {
    release_all(consumer->batch, consumer->count);
    if (consumer != consumers && allocate(consumer->batch, plain_call(64))) release(consumer->batch);
    sem_post(&consumer->emptied);
  }
}

static void produce_period(void* data) {
  const struct size_range* range = data;
  for (int i = 0; i < consumer_count; ++i) {
    struct consumer* consumer = &consumers[i];
    consumer->count = 0;
    for (size_t size = range->lowest; size <= range->highest; size = next_class(size)) {
      for (size_t left = clamped(range->bytes_per_class / size, 1, 180); left > 0; --left) {
        const struct call call = one_in(8) && size <= 64 * KIB ? any_call(size) : call_of(MALLOC, size, 0);
        allocate(&consumer->batch[consumer->count++], call);
      }
    }
    sem_post(&consumer->filled);
  }
  for (int i = 0; i < consumer_count; ++i) await(&consumers[i].emptied);
}

static void produce(void* data) {
  const struct size_range* range = data;
  char work[CALL_TEXT_BYTES];
  snprintf(work, sizeof work, "malloc(%zu) to malloc(%zu) on one thread, and free(p) on others",
           range->lowest, range->highest);
  expect_level_footprint(
      (struct steady_work){produce_period, data, 4 * KIB + range->bytes_per_class / 8, work, REMOTE_LEAK});
}

static void run_pipeline(void* range) {
  for (int i = 0; i < consumer_count; ++i) {
    sem_init(&consumers[i].filled, 0, 0);
    sem_init(&consumers[i].emptied, 0, 0);
    start_thread(&consumers[i].thread, 1 + i, consume, &consumers[i]);
  }
  struct thread producer;
  start_thread(&producer, 1 + consumer_count, produce, range);
  join_thread(&producer);
  for (int i = 0; i < consumer_count; ++i) {
    consumers[i].count = 0;
    sem_post(&consumers[i].filled);
    join_thread(&consumers[i].thread);
  }
}

void producer_consumer(void) {
  consumer_count = (int)clamped(thread_count(3) - 1, 1, MOST_THREADS);
  struct size_range ranges[] = {
      {8, KIB, 64 * KIB}, {KIB, 64 * KIB, 256 * KIB}, {64 * KIB, 16 * MIB, 512 * KIB}};
  for (size_t i = 0; i < LENGTH(ranges); ++i) in_child(run_pipeline, &ranges[i]);
}
