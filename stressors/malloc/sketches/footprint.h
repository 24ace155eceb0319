#pragma once

#include <fcntl.h>
#include <sys/prctl.h>

#include "stressors/malloc/sketches/sketch.h"

static inline long kib_in(const char* path, const char* field) {
  char text[4096] = {0};
  const int file = open(path, O_RDONLY);
  if (read(file, text, sizeof text - 1) <= 0) abort();
  close(file);
  return strtol(strstr(text, field) + strlen(field), NULL, 10);
}

/* `work` frees all that it allocates. Fails if the footprint still grows with every repetition. */
static inline int check_footprint(void (*work)(void)) {
  prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
  long resident = 0, mapped = 0;
  for (int repetition = 0; repetition < 8; repetition++) {
    work();
    const long was_resident = resident, was_mapped = mapped;
    resident = kib_in("/proc/self/smaps_rollup", "\nRss:");
    mapped = kib_in("/proc/self/status", "\nVmSize:");
    fprintf(stderr, "%ld KiB resident, %ld KiB mapped\n", resident, mapped);
    if (resident < was_resident + 64 && mapped < was_mapped + 65536) return 0;
  }
  return fail("the footprint does not level off");
}
