/* Tells a leak from a cache. Both raise the footprint, but a cache fills up and a leak does not.
 *
 * 1. The work is repeated, and the run doubled for as long as the footprint rises. It is judged by the mean
 *    footprint of each eighth: growth is suspect if it is even, and either ample or kept up to the end.
 * 2. A large cache or quarantine fills just as evenly under slow work. So the work's own requests are then
 *    made and freed at full speed, on one thread and across two, until the footprint stands still. If it
 * never does, those calls alone leak.
 * 3. With every cache full the work is measured again, and leaks if it still grows at half its first rate. */
#include "harness/malloc/runtime/evidence.h"

enum { FEWEST_PERIODS = 16, MOST_PERIODS = 256, PARTS = 8, FLOOD_BATCH = 2048, LARGEST_CACHE_STEPS = 64 };
#define FLOOD_STEP_BYTES (8 * MIB)

struct series {
  const char* name;
  double noise_bytes; /* in one period */
  double ample_bytes;
  size_t samples[MOST_PERIODS];
};

struct measurement {
  const struct steady_work* work;
  uint64_t seed; /* of every period */
  size_t periods;
  struct series resident, mapped;
};

static void run_period(struct measurement* measurement) {
  self->random = measurement->seed;
  measurement->work->period(measurement->work->data);
  ++self->tallies[PERIODS];
  const struct footprint footprint = measure_footprint();
  measurement->resident.samples[measurement->periods] = footprint.resident_bytes;
  measurement->mapped.samples[measurement->periods++] = footprint.address_bytes;
}

static double mean_of_part(const struct series* series, size_t periods, size_t part) {
  const size_t length = periods / PARTS;
  double sum = 0;
  for (size_t i = 0; i < length; ++i) sum += (double)series->samples[part * length + i];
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

static bool is_suspect(const struct series* series, size_t periods) {
  const double growth = growth_between(series, periods, 1, PARTS - 1); /* the first part warms up */
  const bool ample = growth >= series->ample_bytes;
  const bool long_enough =
      periods == MOST_PERIODS || (periods >= MOST_PERIODS / 4 && growth >= series->ample_bytes / 4);
  if (!is_rising(series, periods) || !(ample || long_enough)) return false;
  for (size_t part = 2; part < PARTS; ++part) {
    if (growth_between(series, periods, part - 1, part) < growth / (PARTS - 2) * (ample ? 0.4 : 0.75))
      return false;
  }
  return true;
}

/* Null if the footprint levels off. */
static const struct series* find_suspect_series(struct measurement* measurement) {
  const struct series *resident = &measurement->resident, *mapped = &measurement->mapped;
  for (size_t periods = FEWEST_PERIODS; periods <= MOST_PERIODS; periods *= 2) {
    while (measurement->periods < periods) run_period(measurement);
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
    const struct call call = recent_request(next++);
    if (may_be_called(&call)) allocate(&flood_blocks[i], call);
    bytes += clamped(requested_bytes(&call), 64, 64 * MIB) + clamped(call.alignment, 0, 4 * KIB);
  }
  return bytes;
}

static void release_flood_batch(void) { release_all(flood_blocks, FLOOD_BATCH); }

static bool flood_levels_off(void (*release_batch)(void)) {
  size_t resident_bytes = measure_footprint().resident_bytes;
  /* Free room absorbs the flood for a while, and there cannot be more of it than is resident. */
  const size_t quiet_steps_needed = clamped(resident_bytes / FLOOD_STEP_BYTES, 1, LARGEST_CACHE_STEPS / 2);
  const size_t highest_bytes = resident_bytes + LARGEST_CACHE_STEPS * FLOOD_STEP_BYTES;
  for (size_t quiet_steps = 0, rising_steps = 0; quiet_steps < quiet_steps_needed;) {
    for (size_t passed = 0; passed < FLOOD_STEP_BYTES; release_batch()) passed += allocate_flood_batch();
    const size_t before = resident_bytes;
    resident_bytes = measure_footprint().resident_bytes;
    if (resident_bytes < before + FLOOD_STEP_BYTES / 256) {
      ++quiet_steps;
    } else if (++rising_steps > LARGEST_CACHE_STEPS || resident_bytes > highest_bytes) {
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

static void report_growth(enum fault fault, const struct measurement* measurement,
                          const struct series* series) {
  const struct steady_work* work = measurement->work;
  const struct call any = call_of(FREE, 0, 0);
  const size_t* samples = series->samples;
  const size_t span = measurement->periods / 4;
  report(fault, work->only_call ? work->only_call : &any,
         "%s: with no more live bytes, %s grew to %zu, %zu, %zu and %zu KiB over four spans of %zu periods",
         work->description, series->name, samples[span - 1] / KIB, samples[2 * span - 1] / KIB,
         samples[3 * span - 1] / KIB, samples[4 * span - 1] / KIB, span);
  stop_workload();
}

void expect_level_footprint(struct steady_work work) {
  struct measurement measurement = {.work = &work,
                                    .seed = random_bits(),
                                    .resident = {"resident memory", (double)work.noise_bytes, 256 * MIB},
                                    .mapped = {"the address space", MIB, 32 * GIB}};
  start_recording_requests();
  const struct series* series = find_suspect_series(&measurement);
  stop_recording_requests();
  if (!series) return;

  if (!flood_levels_off(release_flood_batch)) report_growth(LEAK, &measurement, series);
  if (work.fault != LEAK && !flood_levels_off(release_flood_batch_remotely)) {
    report_growth(REMOTE_LEAK, &measurement, series);
  }

  allocate_flood_batch(); /* or the room that the flood has freed would absorb a small leak */
  const size_t periods = measurement.periods;
  const double first_growth = late_growth(series, periods);
  for (measurement.periods = 0; measurement.periods < periods;) run_period(&measurement);
  if (late_growth(series, periods) >= first_growth / 2) report_growth(work.fault, &measurement, series);
  release_flood_batch();
}
