/* Tells a leak from a cache. Both raise the footprint, but a cache fills up and a leak does not.
 *
 * 1. The work is repeated, and the run doubled for as long as the footprint rises. It is judged by the mean
 *    footprint of each eighth: growth is suspect if it is even, and either ample or kept up to the end.
 * 2. A large cache or quarantine fills just as evenly under slow work. So the work's own requests are then
 *    made and freed at full speed, on one thread and across two, until the footprint stands still. This gives
 *    no verdict; it saves time, and shows whether those calls alone are the cause.
 * 3. The work goes on in ever longer spans. Growth that ends is no fault. Growth is one if it passes a bound
 *    in bytes, or has not even slowed when the bound on work is reached.
 *
 * A bounded heap cannot grow. There a leak shows as periods that are granted less and less. */
#include <stdio.h>
#include <string.h>

#include "harness/malloc/runtime/checks.h"

enum { FEWEST_PERIODS = 16, MOST_PERIODS = 256, PARTS = 8, FLOOD_BATCH = 2048, FLOOD_STEPS = 96 };
enum { FOLLOWED_PERIODS = 4096, FOLLOWED_CALLS = 2000000, CALLS_PER_THREAD = 200, MOST_DECLINES = 6 };
enum { STEADY_SPANS = 2, PURGE_WAIT_TENTHS = 25 };
#define FLOOD_STEP_BYTES (8 * MIB)
#define RESIDENT_BOUND_BYTES (768 * MIB)
/* A quarantine that counts bytes may hold many tiny blocks, each with the address space of a vast alignment.
 */
#define ADDRESS_BOUND_BYTES (32 * KIB * GIB)

struct series {
  const char* name;
  double noise_bytes; /* in one period */
  double ample_bytes;
  double bound_bytes;
  double samples[MOST_PERIODS]; /* less what survivors explain */
};

struct measurement {
  const struct steady_work* work;
  uint64_t seed;       /* of every period */
  size_t trace_length; /* before the first */
  size_t period_start; /* in the trace */
  size_t periods;
  double explained_bytes;
  uint64_t first_grants, last_grants;
  size_t declines; /* periods on end that were granted less than the one before */
  size_t count;    /* of samples */
  struct series resident, mapped;
};

static struct call recent_requests[4096];
static size_t request_count;
static bool remembers_requests;

void remember_request(const struct call* call) {
  if (!remembers_requests) return;
  recent_requests[__atomic_fetch_add(&request_count, 1, __ATOMIC_RELAXED) % LENGTH(recent_requests)] = *call;
}

uint64_t total_count(enum counter counter) {
  uint64_t total = 0;
  for (size_t i = 0; i < ACTOR_COUNT; ++i) total += state->actors[i].counters[counter];
  return total;
}

static uint64_t work_done(void) {
  return total_count(ALLOCATIONS) + total_count(FREES) + CALLS_PER_THREAD * total_count(THREADS) +
         total_count(BYTES_VERIFIED) / KIB;
}

static void judge_grants(struct measurement* measurement, uint64_t grants, bool was_refused) {
  if (measurement->periods == 1) measurement->first_grants = grants;
  measurement->declines = was_refused && grants < measurement->last_grants ? measurement->declines + 1 : 0;
  measurement->last_grants = grants;
  const bool starves =
      measurement->declines == MOST_DECLINES || (was_refused && grants < (measurement->first_grants + 1) / 2);
  if (!starves || measurement->work->fault == FOOTPRINT) return;
  if (!state->pool.is_pool && !system_grants(0)) give_up("the system ran short of memory");
  const struct call any = call_of(FREE, 0, 0);
  report(measurement->work->fault, &any,
         "%s: with no more live bytes, period %zu got %zu blocks where the first got %zu",
         measurement->work->description, measurement->periods, (size_t)grants,
         (size_t)measurement->first_grants);
  stop_workload();
}

/* A fault in one period may stem from the one before, so the trace holds two. */
static void keep_latest_period(struct measurement* measurement) {
  const size_t from = measurement->period_start, end = state->trace_length;
  const size_t length =
      from >= measurement->trace_length && from < end && end <= TRACE_CAPACITY / 2 ? end - from : 0;
  memmove(&state->trace[measurement->trace_length], &state->trace[from], length * sizeof(struct step));
  measurement->period_start = state->trace_length = measurement->trace_length + length;
}

static void run_period(struct measurement* measurement) {
  const uint64_t grants = total_count(ALLOCATIONS), refusals = total_count(REFUSALS) + total_count(DECLINED);
  keep_latest_period(measurement);
  record_action(LOOP, 0, 0);
  self->random = measurement->seed;
  measurement->work->period(measurement->work->data);
  if (state->pool.frees_only_by_reset) reset_empty_pool();
  ++self->counters[PERIODS];
  ++measurement->periods;
  measurement->explained_bytes += SURVIVOR_ALLOWANCE * (double)measurement->work->survivor_bytes;
  judge_grants(measurement, total_count(ALLOCATIONS) - grants,
               total_count(REFUSALS) + total_count(DECLINED) > refusals);
}

static void take_sample(struct measurement* measurement, size_t periods) {
  for (size_t i = 0; i < periods; ++i) run_period(measurement);
  const struct footprint footprint = measure_footprint();
  measurement->resident.samples[measurement->count] =
      (double)footprint.resident_bytes - measurement->explained_bytes;
  /* Survivors may well pin address space, as long as the pages around them go back to the system. */
  measurement->mapped.samples[measurement->count++] =
      measurement->work->survivor_bytes == 0 ? (double)footprint.address_bytes : 0;
}

static double mean_of_part(const struct series* series, size_t periods, size_t part) {
  const size_t length = periods / PARTS;
  double sum = 0;
  for (size_t i = 0; i < length; ++i) sum += series->samples[part * length + i];
  return sum / (double)length;
}

static double growth_between(const struct series* series, size_t periods, size_t from, size_t to) {
  return mean_of_part(series, periods, to) - mean_of_part(series, periods, from);
}

static double late_growth(const struct series* series, size_t periods) {
  return growth_between(series, periods, PARTS / 2 - 1, PARTS - 1);
}

static bool is_rising(const struct series* series, size_t periods) {
  return late_growth(series, periods) >= series->noise_bytes * (double)periods / 2;
}

/* Whether each part but the first, which warms up, has grown by that share of what the parts do on average.
 */
static bool is_even(const struct series* series, size_t periods, double least_share) {
  const double mean_growth = growth_between(series, periods, 1, PARTS - 1) / (PARTS - 2);
  for (size_t part = 2; part < PARTS; ++part) {
    if (growth_between(series, periods, part - 1, part) < mean_growth * least_share) return false;
  }
  return true;
}

static bool is_suspect(const struct series* series, size_t periods) {
  const double growth = growth_between(series, periods, 1, PARTS - 1);
  const bool ample = growth >= series->ample_bytes;
  const bool long_enough =
      periods == MOST_PERIODS || (periods >= MOST_PERIODS / 4 && growth >= series->ample_bytes / 4);
  return is_rising(series, periods) && (ample || long_enough) && is_even(series, periods, ample ? 0.4 : 0.75);
}

/* Null if the footprint levels off. */
static const struct series* find_suspect_series(struct measurement* measurement) {
  const struct series *resident = &measurement->resident, *mapped = &measurement->mapped;
  for (size_t periods = FEWEST_PERIODS; periods <= MOST_PERIODS; periods *= 2) {
    while (measurement->count < periods) take_sample(measurement, 1);
    if (!is_rising(resident, periods) && !is_rising(mapped, periods)) break;
    if (is_suspect(resident, periods)) return resident;
    if (is_suspect(mapped, periods)) return mapped;
  }
  return NULL;
}

static struct block flood_blocks[FLOOD_BATCH];

/* Makes the next few of the recent requests again, and returns about how much room they take. */
static size_t allocate_flood_batch(void) {
  static size_t next;
  size_t bytes = 0;
  for (size_t i = 0; i < FLOOD_BATCH && bytes < 256 * KIB; ++i) {
    const struct call call = recent_requests[next++ % clamped(request_count, 1, LENGTH(recent_requests))];
    if (may_be_called(&call)) allocate(&flood_blocks[i], call);
    bytes += clamped(requested_bytes(&call), 64, 64 * MIB) + clamped(call.alignment, 0, 4 * KIB);
  }
  return bytes;
}

static void release_flood_batch(void) { release_all(flood_blocks, FLOOD_BATCH); }

static bool flood_levels_off(void (*release_batch)(void), size_t highest_bytes) {
  size_t resident_bytes = measure_footprint().resident_bytes;
  const size_t trace_length = state->trace_length;
  /* Free room absorbs the flood for a while, and there cannot be more of it than is resident. */
  const size_t quiet_steps_needed = clamped(resident_bytes / FLOOD_STEP_BYTES, 1, FLOOD_STEPS / 3);
  for (size_t quiet_steps = 0, rising_steps = 0; quiet_steps < quiet_steps_needed;) {
    for (size_t passed = 0; passed < FLOOD_STEP_BYTES; release_batch()) {
      state->trace_length = trace_length; /* or it would fill up, and lose what came before the work */
      passed += allocate_flood_batch();
    }
    const size_t before = resident_bytes;
    resident_bytes = measure_footprint().resident_bytes;
    if (resident_bytes < before + FLOOD_STEP_BYTES / 256) {
      ++quiet_steps;
    } else if (++rising_steps > FLOOD_STEPS || resident_bytes > highest_bytes) {
      return false;
    }
  }
  return true;
}

static sem_t flood_filled, flood_emptied;

/* It stays until the process ends, since its exit could empty a cache. */
static void drain_flood(void* unused) {
  (void)unused;
  for (;; sem_post(&flood_emptied)) {
    await(&flood_filled);
    release_flood_batch();
  }
}

static void release_flood_batch_remotely(void) {
  static struct thread drainer;
  if (!drainer.body) {
    sem_init(&flood_filled, 0, 0);
    sem_init(&flood_emptied, 0, 0);
    start_thread(&drainer, ACTOR_COUNT - 1, drain_flood, NULL);
  }
  sem_post(&flood_filled);
  await(&flood_emptied);
}

/* Fills whatever cache there is, and returns the simplest kind of work that is seen to grow. */
static enum fault flood(enum fault fault, size_t highest_bytes) {
  if (!flood_levels_off(release_flood_batch, highest_bytes)) return LEAK;
  if (fault != LEAK && !flood_levels_off(release_flood_batch_remotely, highest_bytes)) return REMOTE_LEAK;
  allocate_flood_batch(); /* or the room that the flood has freed would absorb a small leak */
  return fault;
}

/* Runs a span of FEWEST_PERIODS samples, or until the bound, and returns its growth in one period. */
static double measure_rate(struct measurement* measurement, const struct series* series, size_t stride,
                           double bound_bytes) {
  for (measurement->count = 0; measurement->count < FEWEST_PERIODS;) {
    take_sample(measurement, stride);
    const size_t last = measurement->count - 1;
    if (last > 0 && series->samples[last] > bound_bytes) {
      return (series->samples[last] - series->samples[0]) / (double)(last * stride);
    }
  }
  return late_growth(series, FEWEST_PERIODS) * 2 / (double)(FEWEST_PERIODS * stride);
}

/* The growth in one period at the end, or zero if it is no fault. A cache whose classes fill one by one slows
 * by as little as a fifth from span to span, which noise can hide. So a rate counts as steady only when it
 * has been kept for several spans, each twice as long as the last. A cache that has filled may go on to
 * spread over the arenas for long. That comes in steps, so a span counts only if it is even, and a rate that
 * explains less than two thirds of all growth must be kept for more. */
static double follow_growth(struct measurement* measurement, const struct series* series,
                            double first_bytes) {
  const double bound_bytes = first_bytes + series->bound_bytes;
  const uint64_t first_work = work_done();
  double kept_rate = late_growth(series, measurement->count) * 2 / (double)measurement->count;
  size_t spans_kept = 0;
  for (size_t stride = measurement->count / FEWEST_PERIODS;; stride *= 2) {
    const double rate = measure_rate(measurement, series, stride, bound_bytes);
    if (rate < series->noise_bytes / 2) return 0;
    if (series->samples[measurement->count - 1] > bound_bytes) return rate;
    const size_t bounds_of_work = clamped((work_done() - first_work) / FOLLOWED_CALLS,
                                          measurement->periods / FOLLOWED_PERIODS, SIZE_MAX);
    if (rate >= 0.85 * kept_rate && is_even(series, FEWEST_PERIODS, 0.6)) {
      const bool explains_most = rate * (double)measurement->periods >=
                                 2 * (series->samples[measurement->count - 1] - first_bytes) / 3;
      if (++spans_kept >= (explains_most ? STEADY_SPANS : 2 * STEADY_SPANS) && bounds_of_work >= 1)
        return rate;
    } else {
      if (bounds_of_work >= 8) return 0;
      kept_rate = rate;
      spans_kept = 0;
    }
  }
}

/* Holes that fit no request are no fault if they go back to the system in time. Many libraries purge only
 * from within a call, and gradually. */
static bool is_being_purged(const struct measurement* measurement) {
  const double* samples = measurement->resident.samples;
  const double enough_bytes = (samples[measurement->count - 1] - samples[0]) / 64;
  const size_t before = measure_footprint().resident_bytes;
  for (int tenths = 0; tenths < PURGE_WAIT_TENTHS; ++tenths) {
    pause_microseconds(100000);
    for (int i = 0; i < 500; ++i) {
      allocate(flood_blocks, call_of(MALLOC, 40 * KIB, 0));
      release(flood_blocks);
    }
    if ((double)measure_footprint().resident_bytes + enough_bytes < (double)before) return true;
  }
  return false;
}

void expect_level_footprint(struct steady_work work) {
  struct measurement measurement = {
      .work = &work,
      .seed = random_bits(),
      .trace_length = state->trace_length,
      .resident = {"resident memory", (double)work.noise_bytes, 128 * MIB, RESIDENT_BOUND_BYTES},
      .mapped = {"the address space", MIB, 32 * GIB, ADDRESS_BOUND_BYTES}};
  resets_pool_at_random = false;
  memset(recent_requests, 0, sizeof recent_requests); /* so that filling them does not look like growth */
  request_count = 0;
  remembers_requests = true;
  const struct series* series = find_suspect_series(&measurement);
  remembers_requests = false;
  if (series && !(work.leaves_unfit_holes && is_being_purged(&measurement))) {
    const double first_bytes = series->samples[0];
    /* A flood would take room that a pool's work needs, and cannot tell when address space levels off. */
    const bool floods = !state->pool.is_pool && series == &measurement.resident;
    const enum fault fault =
        floods ? flood(work.fault, (size_t)(first_bytes + series->bound_bytes)) : work.fault;
    const double rate = follow_growth(&measurement, series, first_bytes);
    if (rate > 0) {
      const double grown_bytes =
          series->samples[measurement.count - 1] + measurement.explained_bytes - first_bytes;
      char live[64] = "no more live bytes";
      if (work.survivor_bytes != 0) {
        snprintf(live, sizeof live, "survivors that need %zu KiB",
                 measurement.periods * work.survivor_bytes / KIB);
      }
      const struct call any = call_of(FREE, 0, 0);
      report(fault, &any,
             "%s: with %s, %s grew by %.0f KiB in %zu periods, and still grows by %.0f KiB in each",
             work.description, live, series->name, grown_bytes / KIB, measurement.periods, rate / KIB);
      stop_workload();
    }
    release_flood_batch();
    state->levels_off_late = true;
  }
  state->trace_length = measurement.trace_length;
}
