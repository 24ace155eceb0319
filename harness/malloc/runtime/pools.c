/* Workloads are written for a process's malloc. This fits their requests to the limits that a pool declares,
 * and resets it now and then while it is empty. */
#include <sched.h>

#include "harness/malloc/runtime/checks.h"

/* A pool that frees only by reset, and has no capacity, gets no more than this between resets. */
#define ARENA_BUDGET_BYTES (256 * MIB)

enum { RESETTING = -1 };
static long blocks_out; /* live or being asked for */
static size_t bytes_since_reset;
bool resets_pool_at_random = true;

bool is_bounded_pool(void) { return state->pool.is_pool && state->pool.capacity_bytes != SIZE_MAX; }

/* Sizes from 1 GiB up are meant to be refused. Smaller ones fold into the pool's range, with their low bits.
 */
static bool fit_to_pool(struct call* call) {
  const struct pool_limits* pool = &state->pool;
  const size_t largest = clamped(pool->capacity_bytes / 8, 1, pool->max_size_bytes);
  const bool is_vast = call->size >= GIB || call->alignment >= GIB;
  if (is_vast) {
    const bool is_whole = !pool->whole_alignments || call->size % promised_alignment(call) == 0;
    return is_whole && call->size <= pool->max_size_bytes && call->alignment <= pool->max_alignment_bytes;
  }
  call->size = call->size == 0 ? 1 : (call->size - 1) % largest + 1;
  while (call->alignment > clamped(pool->capacity_bytes / 8, 1, pool->max_alignment_bytes))
    call->alignment /= 2;
  if (call->entry == MALLOC && promised_alignment(call) > pool->max_alignment_bytes) {
    call->entry = ALIGNED_ALLOC;
    call->alignment = pool->max_alignment_bytes;
  }
  while (pool->whole_alignments && call->size % promised_alignment(call) != 0) {
    call->size += promised_alignment(call) - call->size % promised_alignment(call);
  }
  if (call->size > pool->max_size_bytes) return false;
  if (!pool->frees_only_by_reset || is_bounded_pool()) return true;
  const size_t before =
      __atomic_fetch_add(&bytes_since_reset, call->size + call->alignment, __ATOMIC_RELAXED);
  if (before < ARENA_BUDGET_BYTES) return true;
  ++self->counters[UNAFFORDABLE];
  return false;
}

bool enter_pool(struct call* call) {
  if (!state->pool.is_pool) return true;
  for (long out = 0; reset_pool; sched_yield()) {
    out = __atomic_load_n(&blocks_out, __ATOMIC_ACQUIRE);
    if (out != RESETTING && __sync_bool_compare_and_swap(&blocks_out, out, out + 1)) break;
  }
  if (fit_to_pool(call)) return true;
  leave_pool();
  return false;
}

void reset_empty_pool(void) {
  if (!reset_pool || !__sync_bool_compare_and_swap(&blocks_out, 0, RESETTING)) return;
  record_action(RESET, 0, 0);
  ++self->counters[RESETS];
  reset_pool();
  bytes_since_reset = 0;
  __atomic_store_n(&blocks_out, 0, __ATOMIC_RELEASE);
}

void leave_pool(void) {
  if (!reset_pool || __atomic_sub_fetch(&blocks_out, 1, __ATOMIC_ACQ_REL) != 0 || !resets_pool_at_random)
    return;
  /* A reset need not be safe while another thread ends. Only a pool that has no other way gets one then. */
  if (state->pool.frees_only_by_reset ? one_in(2) : state->actors[1].thread == 0 && one_in(64))
    reset_empty_pool();
}

size_t largest_bare_size(size_t wanted) {
  const struct pool_limits* pool = &state->pool;
  if (!pool->is_pool) return wanted;
  if (pool->frees_only_by_reset) skip_workload("the pool frees only by reset");
  if (pool->max_size_bytes < 8 || pool->max_alignment_bytes < 8) skip_workload("the pool cannot hold a word");
  resets_pool_at_random = false;
  return pool->max_size_bytes < 16 || pool->max_alignment_bytes < 16
             ? 8
             : clamped(pool->max_size_bytes & -16, 0, wanted);
}
