/* Tells a leak from a cache. Both raise the footprint, but a cache fills up. So the run is doubled for as
 * long as the high-water mark still rises, and only growth that never slackens is reported. */
#include "harness/subject/blocks.h"

enum { FEWEST_PERIODS = 16, MOST_PERIODS = 256 };

struct high_water {
  const char* name;
  size_t noise_bytes; /* in one period */
  size_t ample_bytes; /* more than any cache holds */
  size_t marks[MOST_PERIODS + 1];
};

static void add_mark(struct high_water* series, size_t period, size_t bytes) {
  series->marks[period] = clamped(bytes, series->marks[period - 1], SIZE_MAX);
}

static size_t quarter_growth(const struct high_water* series, size_t periods, size_t quarter) {
  return series->marks[periods * quarter / 4] - series->marks[periods * (quarter - 1) / 4];
}

static bool is_rising(const struct high_water* series, size_t periods) {
  return series->marks[periods] - series->marks[periods / 2] >= series->noise_bytes * periods / 2;
}

static bool is_leaking(const struct high_water* series, size_t periods) {
  size_t growth = 0;
  for (size_t quarter = 2; quarter <= 4; ++quarter) {
    if (quarter_growth(series, periods, quarter) < series->noise_bytes * periods / 4) return false;
    growth += quarter_growth(series, periods, quarter);
  }
  if (quarter_growth(series, periods, 4) < quarter_growth(series, periods, 2) * 2 / 3) return false;
  return periods == MOST_PERIODS || growth >= series->ample_bytes / (periods >= MOST_PERIODS / 4 ? 8 : 1);
}

static void stop_if_leaking(const struct high_water* series, size_t periods, const char* work) {
  if (!is_leaking(series, periods)) return;
  const struct call call = call_of(FREE, 0, 0);
  const size_t* marks = series->marks;
  report(LEAK, &call,
         "%s: with no more live bytes, %s grew to %zu, %zu, %zu and %zu KiB over four equal spans of %zu "
         "periods",
         work, series->name, marks[periods / 4] / KIB, marks[periods / 2] / KIB, marks[periods * 3 / 4] / KIB,
         marks[periods] / KIB, periods / 4);
  stop_workload();
}

void expect_level_footprint(void (*period)(void* data), void* data, size_t noise_bytes, const char* work) {
  struct high_water resident = {"resident memory", noise_bytes, 256 * MIB, {0}};
  struct high_water mapped = {"the address space", MIB, 32 * GIB, {0}};
  const uint64_t seed = random_bits();
  for (size_t periods = 1; periods <= MOST_PERIODS; ++periods) {
    self->random = seed;
    period(data);
    ++self->tallies[PERIODS];
    const struct footprint footprint = measure_footprint();
    add_mark(&resident, periods, footprint.resident_bytes);
    add_mark(&mapped, periods, footprint.address_bytes);
    if (periods < FEWEST_PERIODS || (periods & (periods - 1)) != 0) continue;
    if (!is_rising(&resident, periods) && !is_rising(&mapped, periods)) return;
    stop_if_leaking(&resident, periods, work);
    stop_if_leaking(&mapped, periods, work);
  }
}
