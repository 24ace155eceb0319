/* A4: sizes that wrap once a header is added or they are rounded up, or that lose their top bits. Under an
 * address cap each of them is impossible, so any block that comes back is too small. */
#include "harness/malloc/runtime/blocks.h"

static size_t limit_sizes[8192];
static size_t limit_size_count;

static void add_limit_size(size_t size) {
  if (is_impossible(size)) limit_sizes[limit_size_count++] = size;
}

static void prepare_limit_sizes(void) {
  static const size_t nudges[] = {0, 1, 8, 16, 17, 32, 48, 64, 128, 256};
  dense_limit_bytes = KIB;
  cap_address_space(GIB);
  for (size_t gap = 0; gap <= 272; ++gap) add_limit_size(SIZE_MAX - gap);
  for (size_t power = 512; power != 0; power *= 2) {
    for (size_t i = 0; i < (power <= 64 * MIB ? LENGTH(nudges) : 2); ++i) {
      add_limit_size(-power - nudges[i]);
      if (i > 0) add_limit_size(-power + nudges[i]);
    }
    add_limit_size(-(power + power / 2));
    add_limit_size(PTRDIFF_MAX - power);
    add_limit_size(PTRDIFF_MAX + power);
  }
  for (size_t power = (size_t)1 << 63; power >= 2 * GIB; power /= 2) {
    const size_t sizes[] = {power,     power - 1,   power - 16, power - 4 * KIB,
                            power + 1, power + 100, power + MIB};
    for (size_t i = 0; i < LENGTH(sizes); ++i) add_limit_size(sizes[i]);
  }
  for (size_t i = 0; i < (state->settings.deep ? 4000 : 200); ++i) add_limit_size(-random_size(256, 4 * GIB));
}

static void expect_refusal(struct call call) {
  struct block block = {0};
  allocate(&block, call);
  release(&block);
}

void maximal_sizes(void) {
  prepare_limit_sizes();
  for (enum entry entry = MALLOC; entry < FREE; ++entry) {
    if (throws(entry) || takes(entry, 'a')) continue;
    for (size_t i = 0; i < limit_size_count; ++i) expect_refusal(call_of(entry, limit_sizes[i], 0));
  }
}

void maximal_aligned(void) {
  prepare_limit_sizes();
  for (size_t alignment = 8; alignment != 0; alignment *= 2) {
    for (enum entry entry = MALLOC; entry < FREE; ++entry) {
      if (throws(entry) || !takes(entry, 'a')) continue;
      const size_t stride = is_operator(entry) || alignment > 64 * MIB ? 16 : 2;
      for (size_t i = random_below(stride); i < limit_size_count; i += 1 + random_below(2 * stride - 1)) {
        expect_refusal(call_of(entry, limit_sizes[i], alignment));
      }
      /* These wrap just when the alignment is added. */
      for (size_t gap = 0; gap <= 72; gap += gap < 2 ? 1 : 7) {
        const size_t sizes[] = {SIZE_MAX - gap, -alignment - gap, -alignment + gap, -2 * alignment - gap};
        for (size_t i = 0; i < LENGTH(sizes); ++i) {
          if (is_impossible(sizes[i])) expect_refusal(call_of(entry, sizes[i], alignment));
        }
      }
      if (is_impossible(alignment)) {
        expect_refusal(call_of(entry, 1, alignment));
        expect_refusal(call_of(entry, alignment, alignment));
      }
    }
  }
}

static void expect_refused_resize(struct block* block, struct call origin, struct call call) {
  if (!block->start) allocate(block, origin);
  resize(block, call);
}

static void resize_to_limits(struct call origin) {
  struct block block = {0};
  for (size_t i = 0; i < limit_size_count; ++i) {
    const enum entry entry = offered(REALLOCARRAY) && one_in(8) ? REALLOCARRAY : REALLOC;
    expect_refused_resize(&block, origin, call_of(entry, limit_sizes[i], 0));
  }
  /* With the top bits dropped, these look like a request to keep the size. */
  for (size_t power = (size_t)1 << 63; is_impossible(power); power /= 2) {
    expect_refused_resize(&block, origin, call_of(REALLOC, power + origin.size, 0));
  }
  release(&block);
}

void maximal_realloc(void) {
  if (!offered(REALLOC)) skip_workload("the library has no realloc");
  prepare_limit_sizes();
  for (size_t size = 1; size <= 128 * MIB; size = size * 2 + size / 2 + 7)
    resize_to_limits(call_of(MALLOC, size, 0));
  resize_to_limits(aligned_call(100, 256));
  resize_to_limits(call_of(POSIX_MEMALIGN, 100 * KIB, 64 * KIB));
  resize_to_limits(call_of(POSIX_MEMALIGN, 4 * MIB, 2 * MIB));
}

static void try_product(size_t first, size_t second) {
  for (int order = 0; order < 2; ++order) {
    struct call call = {.entry = CALLOC, .count = order ? second : first, .size = order ? first : second};
    if (!is_impossible(requested_bytes(&call))) return;
    expect_refusal(call);
    call.entry = REALLOCARRAY;
    expect_refusal(call);
    struct block block = {0};
    expect_refused_resize(&block, call_of(MALLOC, random_size(1, 256 * KIB), 0), call);
    release(&block);
  }
}

void overflowing_products(void) {
  if (!offered(CALLOC) && !offered(REALLOCARRAY)) skip_workload("the library has no calloc");
  prepare_limit_sizes();
  for (size_t factor = 2; factor <= 8 * GIB; factor = factor < 70 ? factor + 1 : next_class(factor)) {
    for (size_t extra = 0; extra < 4; ++extra) {
      try_product(SIZE_MAX / factor + extra, factor);
      try_product(SIZE_MAX / (factor + 1) + extra, factor + 1);
      try_product(UINT32_MAX / factor + extra, factor);
      try_product((size_t)PTRDIFF_MAX / factor + extra, factor);
    }
  }
  for (size_t first = 1; first != 0; first *= 2) {
    for (size_t second = first; second != 0; second *= 2) {
      try_product(first, second + 1);
      if (first >= 2 * GIB) try_product(first + 1, second);
    }
    try_product(first, SIZE_MAX);
    try_product(-first, -first);
  }
}
