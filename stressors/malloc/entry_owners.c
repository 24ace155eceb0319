/* A12: an entry point that is left to the system allocator hands out blocks that the library's free may not
 * be able to take back. A wrapper around that same allocator can, so the two are really mixed. */
#include "harness/malloc/runtime/blocks.h"

static void pair_with_free(enum entry entry) {
  struct block blocks[2] = {0};
  for (size_t size = 1; size <= MIB; size *= 2) {
    const struct call call = call_of(entry, size, 64);
    for (size_t i = 0; i < LENGTH(blocks); ++i) allocate(&blocks[i], call);
    if (one_in(2)) resize(&blocks[0], resize_call(size + 100));
    release_all(blocks, LENGTH(blocks));
  }
}

static void mix_entry(void* unused) {
  (void)unused;
  const enum entry entry = state->settings.foreign_entry;
  pair_with_free(entry < FREE ? entry : entry == FREE_ALIGNED_SIZED ? ALIGNED_ALLOC : MALLOC);
}

/* A free that drops what it does not know shows only as a leak. */
static void try_foreign_entry(void* unused) {
  const enum entry entry = state->settings.foreign_entry;
  bound_entries[entry] = process_entry(entry);
  expect_level_footprint((struct steady_work){mix_entry, unused, 16 * KIB, "blocks of every scale", LEAK});
}

void entry_owners(void) {
  struct block block = {0};
  struct call first = call_of(MALLOC, 64, 0);
  first.required = true;
  allocate(&block, first);
  release(&block);
  for (enum entry entry = MALLOC; entry < FREE; ++entry) {
    pair_with_free(entry);
  }
  /* Under a prefix the library replaces nothing, so a name that it lacks cannot be called by mistake. */
  for (enum entry entry = CALLOC; replaces_malloc() && entry < ENTRY_COUNT; ++entry) {
    const bool is_left_out = state->settings.left_out >> entry & 1;
    if (is_operator(entry) || state->symbols[entry][0] != '\0' || !process_entry(entry) || is_left_out)
      continue;
    state->settings.foreign_entry = entry;
    in_child(try_foreign_entry, NULL);
    state->settings.foreign_entry = MALLOC;
  }
}

/* Programs that every system has, in pipelines that check their own results. */
void ordinary_programs(void) {
  static const char* const commands[] = {
      "ls -l / /usr/bin >/dev/null",
      "test \"$(seq 60000 | sort -r | sort -n | sed -n '$p')\" = 60000",
      "seq 60000 | awk '{ seen[$1] = $1 $1 } END { for (key in seen) n++; exit n != 60000 }'",
      "test \"$(seq 30000 | tr -d '\\n' | sed 's/1/one/g' | gzip | gzip -d | wc -c)\" = 182894",
      "test \"$(seq 5000 | grep -c -E '^(1|2)+[0-9]{1,3}5$')\" = 220",
      "test \"$(find /usr/bin/. -name sort | xargs basename)\" = sort",
      "text=; for i in $(seq 2000); do text=\"$text$i\"; done; test ${#text} = 6893",
      "perl -e '$seen{$_} = \"x\" x ($_ % 3000) for 1..20000; exit(keys %seen != 20000)'"};
  if (!replaces_malloc()) skip_workload("the library does not replace the malloc of a process");
  for (size_t i = 0; i < LENGTH(commands); ++i) run_program(commands[i]);
  if (self->counters[PROGRAMS] == 0) give_up("this system has none of the programs");
}
