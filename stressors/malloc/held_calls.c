/* Races whose window is a few instructions. One thread is held at each point of its calls in turn, while
 * others do the conflicting thing: free the neighbours, end, start or fork.
 *
 * Every scene has three batches of one size. The first is allocated beforehand, and is freed in two parts:
 * the held thread's share and the rest. The second is allocated during the hold, and so gets the room that
 * was just freed. The third is allocated afterwards, and gets a live block if the held call went on from
 * stale knowledge. */
#include <sys/mman.h>

#include "harness/malloc/runtime/blocks.h"

enum { MAIN, HELD, THIRD, NEWCOMER, LONGEST_HELD_BATCH = 160 };

static struct block first_batch[LONGEST_HELD_BATCH], second_batch[2][LONGEST_HELD_BATCH],
    third_batch[2][LONGEST_HELD_BATCH];

static struct {
  size_t size, count;
  size_t share_from, share_count; /* within the first batch */
  bool exits_at_once;             /* an owner that ends leaves the rest to the main thread */
} scene;

static void fill_batch(struct block* blocks, size_t count) {
  for (size_t i = 0; i < count; ++i) allocate(&blocks[i], call_of(MALLOC, scene.size, 0));
}

static void fill(void* blocks) { fill_batch(blocks, scene.count); }
static void fill_share(void* blocks) { fill_batch(blocks, scene.share_count); }
static void empty(void* blocks) { release_all(blocks, scene.count); }
static void free_share(void* blocks) {
  release_all((struct block*)blocks + scene.share_from, scene.share_count);
}

static void free_rest(void* data) {
  struct block* blocks = data;
  release_all(blocks, scene.share_from);
  release_all(blocks + scene.share_from + scene.share_count,
              scene.count - scene.share_from - scene.share_count);
}

static void grow_share(void* blocks) {
  resize((struct block*)blocks + scene.share_from, call_of(REALLOC, 2 * scene.size, 0));
}

static void use_share(void* blocks) {
  fill_share(second_batch[1]);
  free_share(blocks);
}

/* ---- What the others do meanwhile ---- */

static void main_frees_and_allocates(void) {
  free_rest(first_batch);
  fill(second_batch[0]);
}

/* Enough more to empty the lists that the held call has begun to take from, and then to refill them. */
static void main_takes_and_returns(void) {
  fill(second_batch[0]);
  free_rest(first_batch);
  release(&second_batch[0][0]);
}

static void owner_ends(void) {
  if (!scene.exits_at_once) run_on(THIRD, free_rest, first_batch);
  end_helper(THIRD);
  if (scene.exits_at_once) free_rest(first_batch);
  start_helper(THIRD);
  run_on(THIRD, fill, second_batch[0]);
}

/* The newcomer goes first, so that the held thread's heap is the only one that it could adopt. */
static void thread_starts(void) {
  free_rest(first_batch);
  start_helper(NEWCOMER);
  run_on(NEWCOMER, fill, second_batch[0]);
  end_helper(THIRD);
  start_helper(THIRD);
}

static void use_heap_in_child(void* unused) {
  (void)unused;
  main_frees_and_allocates();
  empty(second_batch[0]);
  start_helper(NEWCOMER);
  run_on(NEWCOMER, fill_share, second_batch[0]);
  end_helper(NEWCOMER);
  self->live_bytes -= (int64_t)(scene.share_count * scene.size);
}

static void main_forks(void) {
  state->forked_among_threads = true;
  in_child(use_heap_in_child, NULL);
  state->forked_among_threads = false;
}

/* ---- Scenes ---- */

struct race {
  int owner; /* of the first batch */
  job* held; /* null for the thread's exit */
  void* data;
  void (*conflict)(void);
  bool is_first_call; /* of the held thread, in a process whose other threads have hardly called either */
};

#define LIST_POINTS INT64_MIN
#define NO_HOLD INT64_MAX

struct attempt {
  const struct race* race;
  int64_t offset; /* of the hold, or one of the two above */
};

static struct hold_points* points; /* shared with children */

static void play_scene(void* data) {
  const struct attempt* attempt = data;
  const struct race* race = attempt->race;
  const bool is_new_life = race->is_first_call || !race->held;
  if (race->is_first_call) start_helper(THIRD);
  if (is_new_life) start_helper(HELD);
  run_on(race->owner, fill, first_batch);
  /* So that there is something to collect or to flush. */
  if (race->held == fill_share) free_share(first_batch);
  if (!race->held) run_on(HELD, free_share, first_batch);

  const bool holds = attempt->offset != LIST_POINTS && attempt->offset != NO_HOLD;
  if (holds) {
    run_until_held(HELD, race->held, race->data, attempt->offset);
  } else if (attempt->offset == LIST_POINTS) {
    find_hold_points(HELD, race->held, race->data, points);
  } else if (race->held) {
    run_on(HELD, race->held, race->data);
  } else {
    end_helper(HELD);
  }
  race->conflict();
  if (holds) resume_helper(HELD);

  const bool has_newcomer = race->conflict == thread_starts;
  run_on(has_newcomer                         ? NEWCOMER
         : race->owner == HELD && !race->held ? THIRD
                                              : race->owner,
         fill, third_batch[0]);
  run_on(race->owner == HELD ? MAIN : race->held ? HELD : THIRD, fill, third_batch[1]);
  for (size_t i = 0; i < 2; ++i) {
    empty(second_batch[i]);
    empty(third_batch[i]);
  }
  empty(first_batch);
  if (has_newcomer) end_helper(NEWCOMER);
  if (race->held && is_new_life) end_helper(HELD);
}

static void attempt_at(const struct race* race, int64_t offset) {
  struct attempt attempt = {race, offset};
  if (race->is_first_call) {
    in_child(play_scene, &attempt);
  } else {
    play_scene(&attempt);
  }
}

struct exploration {
  const struct race* race;
  size_t most_points;
};

static void explore_race(void* data) {
  const struct exploration* exploration = data;
  const struct race* race = exploration->race;
  if (!race->is_first_call) {
    start_helper(THIRD);
    if (race->held) start_helper(HELD);
    attempt_at(race, NO_HOLD); /* the first time takes slower paths than all that follow */
  }
  attempt_at(race, LIST_POINTS);
  const size_t most_points =
      state->settings.deep || state->settings.only_size ? SIZE_MAX : exploration->most_points;
  for (size_t i = 0, left = most_points; i < points->count; ++i) {
    if (random_below(points->count - i) >= left) continue;
    --left;
    attempt_at(race, points->offsets[i]);
  }
}

/* A single block is the last of its slab once the rest is freed. A run of them overflows a cache. */
static void explore(const struct race* race, size_t size, bool long_share, size_t most_points) {
  if (!offered(REALLOC) && race->held == grow_share) return;
  scene.size = size;
  scene.count = clamped((long_share ? 128 : 32) * KIB / size, size <= 256 * KIB ? 8 : 3,
                        long_share ? LONGEST_HELD_BATCH : 24);
  scene.share_count = long_share ? scene.count / 2 : 1;
  scene.share_from = random_below(scene.count - scene.share_count + 1);
  scene.exits_at_once = one_in(2);
  if (is_affordable(size * scene.count)) in_child(explore_race, &(struct exploration){race, most_points});
}

static void prepare_holds(void) {
  dense_limit_bytes = 256;
  if (state->pool.frees_only_by_reset) skip_workload("the pool frees only by reset");
  points = mmap(NULL, sizeof *points, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (points == MAP_FAILED) give_up("the system refused memory");
}

/* The middle of each usual class, where a library's own classes are least likely to have an edge. */
static size_t size_in_class(size_t edge) { return edge <= 128 ? edge : (edge - edge / 16) & -(size_t)16; }

static void explore_sizes(const struct race* races, size_t race_count, const size_t* sizes, size_t size_count,
                          size_t most_points) {
  prepare_holds();
  const size_t only_size = state->settings.only_size;
  for (size_t i = 0; i < (only_size ? 1 : size_count); ++i) {
    for (size_t j = 0; j < race_count; ++j)
      explore(&races[j], only_size ? only_size : sizes[i], false, most_points);
  }
}

void held_frees(void) {
  static const struct race races[] = {{MAIN, free_share, first_batch, main_frees_and_allocates},
                                      {HELD, free_share, first_batch, main_frees_and_allocates},
                                      {HELD, fill_share, second_batch[1], main_takes_and_returns},
                                      {THIRD, free_share, first_batch, main_frees_and_allocates},
                                      {HELD, grow_share, first_batch, main_frees_and_allocates}};
  prepare_holds();
  const size_t only_size = state->settings.only_size;
  for (size_t edge = 16; edge <= 4 * MIB; edge = edge < 256 * KIB ? next_class(edge) : 4 * edge) {
    if (!is_class_worth_trying()) continue;
    const bool is_thorough = (edge & (edge - 1)) == 0 || state->settings.deep || only_size;
    const size_t size = only_size ? only_size : size_in_class(edge);
    for (size_t i = 0; i < LENGTH(races); ++i) {
      if (i < 3 || is_thorough) explore(&races[i], size, false, 80);
      if (i < 3 && is_thorough && size <= 4 * KIB) explore(&races[i], size, true, 80);
    }
    if (only_size) break;
  }
}

void held_thread_life(void) {
  static const struct race races[] = {{THIRD, free_share, first_batch, owner_ends},
                                      {HELD, NULL, NULL, thread_starts},
                                      {MAIN, fill_share, second_batch[1], thread_starts, true},
                                      {THIRD, free_share, first_batch, owner_ends, true}};
  const size_t sizes[] = {64, random_size(128, 2 * KIB), random_size(2 * KIB, 32 * KIB),
                          random_size(32 * KIB, 512 * KIB)};
  explore_sizes(races, LENGTH(races), sizes, LENGTH(sizes), 150);
  for (size_t edge = 16; edge <= 64 * KIB && !state->settings.only_size; edge = next_class(edge)) {
    explore(&races[0], size_in_class(edge), false, 30);
    if ((edge & (edge - 1)) == 0) explore(&races[1], size_in_class(edge), false, 30);
  }
}

void held_fork(void) {
  static const struct race races[] = {{MAIN, use_share, first_batch, main_forks},
                                      {HELD, NULL, NULL, main_forks},
                                      {MAIN, use_share, first_batch, main_forks, true}};
  const size_t sizes[] = {64, random_size(KIB, 16 * KIB), random_size(32 * KIB, 256 * KIB),
                          random_size(512 * KIB, 4 * MIB)};
  if (state->pool.is_pool) skip_workload("a pool promises nothing across fork");
  explore_sizes(races, LENGTH(races), sizes, LENGTH(sizes), 60);
}
