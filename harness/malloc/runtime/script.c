/* Replays the steps that the worker has put in the trace, one thread at a time and under the usual checks.
 * The worker has made them valid, and has numbered threads and blocks from one. */
#include <sys/mman.h>

#include "harness/malloc/runtime/checks.h"

/* A script's growth counts if each quarter after the first adds this much. */
#define RESIDENT_GROWTH_BYTES (64 * KIB)
#define ADDRESS_GROWTH_BYTES (256 * MIB)

struct steps {
  const struct step *first, *end;
};

static struct block* blocks; /* by their numbers */
static size_t highest_block;
static size_t survivor_bytes;

static void make_call(const struct step* step) {
  struct block* block = &blocks[step->block];
  const struct call call = step->call;
  dense_limit_bytes = step->dense ? SIZE_MAX / 2 : KIB;
  if (call.entry == USABLE_SIZE) {
    ask_usable_size(block);
  } else if (call.entry >= FREE && !call.has_block) {
    release_null(call.entry);
  } else if (call.entry >= FREE) {
    if (block->start) release_through(block, call);
  } else if (call.has_block) {
    resize(block, call);
  } else {
    if (block->start) survivor_bytes += block->size + block->origin.alignment + 16;
    abandon(block);
    allocate(block, call);
  }
}

static void make_calls(void* data) {
  const struct steps* calls = data;
  for (const struct step* step = calls->first; step < calls->end; ++step) make_call(step);
}

static void take_steps(void* data);

/* Returns the step after those that it took. */
static const struct step* take_step(const struct step* step, const struct step* end) {
  const int helper = (int)step->thread;
  static struct steps calls[ACTOR_COUNT]; /* a held helper goes on reading its own */
  switch (step->action) {
    case CALL:
      calls[helper] = (struct steps){step, step + 1};
      if (step->hold_offset != 0) {
        run_until_held(helper, make_calls, &calls[helper], step->hold_offset);
        break;
      }
      for (const struct step* next = step + 1;
           next < end && next->action == CALL && next->thread == step->thread && next->hold_offset == 0;) {
        calls[helper].end = ++next;
      }
      run_on(helper, make_calls, &calls[helper]);
      return calls[helper].end;
    case START_THREAD:
      start_helper(helper);
      break;
    case DESTRUCTOR_ROUND:
      enter_destructor_round(helper);
      break;
    case JOIN_THREAD:
      end_helper(helper);
      break;
    case HELD_EXIT:
      run_until_held(helper, NULL, NULL, step->hold_offset);
      break;
    case RESUME:
      resume_helper(helper);
      break;
    case CREATE_KEY:
      create_helper_key();
      break;
    case FORK:
      state->forked_among_threads = true;
      in_child(take_steps, &(struct steps){step + 1, end});
      stop_workload();
    case SLEEP:
      pause_microseconds((long)step->call.size);
      break;
    case CAP:
      cap_address_space(step->call.size);
      break;
    case LIFT_CAP:
      lift_address_cap();
      break;
    case PAD:
      pad_address_space(step->call.size);
      break;
    case RESET:
      for (size_t i = 0; i <= highest_block; ++i) abandon(&blocks[i]);
      reset_pool();
      break;
    case RUN_PROGRAM:
      run_program(state->command);
      break;
    default:
      break;
  }
  return step + 1;
}

static void take_steps(void* data) {
  const struct steps* steps = data;
  for (const struct step* step = steps->first; step < steps->end;) step = take_step(step, steps->end);
}

static size_t growth(size_t from_bytes, size_t to_bytes) {
  return to_bytes > from_bytes ? to_bytes - from_bytes : 0;
}

static void run_rounds_of_quarter(struct steps* loop, enum fault fault) {
  static uint64_t first_grants;
  for (size_t round = 0; round < state->settings.rounds / 4; ++round) {
    const uint64_t before = total_count(ALLOCATIONS);
    take_steps(loop);
    const uint64_t grants = total_count(ALLOCATIONS) - before;
    if (first_grants == 0) first_grants = grants;
    if (grants >= first_grants || fault == FOOTPRINT) continue;
    const struct call any = call_of(FREE, 0, 0);
    report(fault, &any, "a request was refused");
    stop_workload();
  }
}

static void watch_growth(struct steps* loop, enum fault fault) {
  struct footprint after[4]; /* each quarter */
  bool resident_grows = true, mapped_grows = fault != FOOTPRINT;
  for (size_t i = 0; i < 4 && (resident_grows || mapped_grows || is_bounded_pool()); ++i) {
    survivor_bytes = 0;
    run_rounds_of_quarter(loop, fault);
    after[i] = measure_footprint();
    if (i == 0) continue;
    resident_grows &= growth(after[i - 1].resident_bytes, after[i].resident_bytes) >=
                      RESIDENT_GROWTH_BYTES + SURVIVOR_ALLOWANCE * survivor_bytes;
    mapped_grows &= growth(after[i - 1].address_bytes, after[i].address_bytes) >= ADDRESS_GROWTH_BYTES;
  }
  if (!resident_grows && !mapped_grows) return;
  state->grew_in_address_space = mapped_grows;
  state->grown_bytes = mapped_grows ? growth(after[1].address_bytes, after[3].address_bytes)
                                    : growth(after[1].resident_bytes, after[3].resident_bytes);
  const struct call any = call_of(FREE, 0, 0);
  report(fault, &any, "the footprint grows");
}

void replay_script(void) {
  stop_recording();
  holds_by_stepping = true;
  resets_pool_at_random = false;
  struct steps once = {state->trace, state->trace}, loop = {state->trace, state->trace + state->trace_length};
  for (const struct step* step = loop.first; step < loop.end; ++step) {
    highest_block = clamped(step->block, highest_block, SIZE_MAX);
    if (step->action == LOOP) once.end = step;
  }
  loop.first = once.end;
  blocks = mmap(NULL, (highest_block + 1) * sizeof *blocks, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (blocks == MAP_FAILED) give_up("the system refused memory");

  take_steps(&once);
  if (state->settings.growth_fault != FAULT_COUNT) {
    watch_growth(&loop, state->settings.growth_fault);
  } else {
    for (size_t round = 0; round < state->settings.rounds; ++round) take_steps(&loop);
  }
  for (size_t i = 0; i <= highest_block; ++i) verify(&blocks[i]);
}
