/* Tells a leak from a cache. Both raise the footprint, but a cache fills up, and wavers as it does, while a
 * leak adds the same for every period. So the run is doubled for as long as the footprint rises, and is
 * judged by the mean footprint of each eighth of it. The smaller the growth, the longer and more even it must
 * be. */
#include "harness/subject/blocks.h"

enum { FEWEST_PERIODS = 16, MOST_PERIODS = 256, PARTS = 8 };

struct series {
  const char* name;
  double noise_bytes; /* in one period */
  double ample_bytes; /* more than a cache holds */
  size_t samples[MOST_PERIODS];
};

static double mean_of_part(const struct series* series, size_t periods, size_t part) {
  const size_t length = periods / PARTS;
  double sum = 0;
  for (size_t i = 0; i < length; ++i) sum += (double)series->samples[part * length + i];
  return sum / (double)length;
}

static double growth_between(const struct series* series, size_t periods, size_t from, size_t to) {
  return mean_of_part(series, periods, to) - mean_of_part(series, periods, from);
}

static bool is_rising(const struct series* series, size_t periods) {
  return growth_between(series, periods, PARTS / 2 - 1, PARTS - 1) >=
         series->noise_bytes * (double)periods / 2;
}

static bool is_leaking(const struct series* series, size_t periods) {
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

static void stop_if_leaking(const struct series* series, size_t periods, const struct steady_work* work) {
  if (!is_leaking(series, periods)) return;
  const struct call any = call_of(FREE, 0, 0);
  const size_t* samples = series->samples;
  report(LEAK, work->only_call ? work->only_call : &any,
         "%s: with no more live bytes, %s grew to %zu, %zu, %zu and %zu KiB over four spans of %zu periods",
         work->description, series->name, samples[periods / 4 - 1] / KIB, samples[periods / 2 - 1] / KIB,
         samples[periods * 3 / 4 - 1] / KIB, samples[periods - 1] / KIB, periods / 4);
  stop_workload();
}

void expect_level_footprint(struct steady_work work) {
  struct series resident = {"resident memory", (double)work.noise_bytes, 256 * MIB, {0}};
  struct series mapped = {"the address space", MIB, 32 * GIB, {0}};
  const uint64_t seed = random_bits();
  for (size_t periods = 1; periods <= MOST_PERIODS; ++periods) {
    self->random = seed;
    work.period(work.data);
    ++self->tallies[PERIODS];
    const struct footprint footprint = measure_footprint();
    resident.samples[periods - 1] = footprint.resident_bytes;
    mapped.samples[periods - 1] = footprint.address_bytes;
    if (periods < FEWEST_PERIODS || (periods & (periods - 1)) != 0) continue;
    if (!is_rising(&resident, periods) && !is_rising(&mapped, periods)) return;
    stop_if_leaking(&resident, periods, &work);
    stop_if_leaking(&mapped, periods, &work);
  }
}
