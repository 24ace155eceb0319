/* The live blocks as a treap in static memory, ordered by address. Its intervals never intersect, so a new
 * one can only meet a node on its own search path. */
#include "harness/malloc/runtime/checks.h"

struct interval {
  uintptr_t start, end;
  struct interval *left, *right;
  enum entry entry;
  size_t size;
};

static struct interval interval_pool[1 << 18];
static size_t intervals_used, live_interval_count;
static struct interval *interval_root, *spare_intervals;
static pthread_mutex_t interval_lock = PTHREAD_MUTEX_INITIALIZER;

static uint64_t priority_of(const struct interval* node) {
  const uint64_t product = node->start * UINT64_C(0x9E3779B97F4A7C15);
  return (product ^ product >> 32) * UINT64_C(0xBF58476D1CE4E5B9);
}

static const struct interval* find_intersection(uintptr_t start, uintptr_t end) {
  const struct interval* node = interval_root;
  while (node && (end <= node->start || node->end <= start))
    node = start < node->start ? node->left : node->right;
  return node;
}

static void insert_interval(struct interval* fresh) {
  struct interval** link = &interval_root;
  while (*link && priority_of(*link) > priority_of(fresh)) {
    link = fresh->start < (*link)->start ? &(*link)->left : &(*link)->right;
  }
  /* What hung here is split into the new node's two sides. */
  struct interval **below = &fresh->left, **above = &fresh->right;
  for (struct interval* rest = *link; rest;) {
    if (rest->start < fresh->start) {
      *below = rest;
      below = &rest->right;
      rest = rest->right;
    } else {
      *above = rest;
      above = &rest->left;
      rest = rest->left;
    }
  }
  *below = *above = NULL;
  *link = fresh;
}

static struct interval* merge_intervals(struct interval* below, struct interval* above) {
  if (!below || !above) return below ? below : above;
  if (priority_of(below) > priority_of(above)) {
    below->right = merge_intervals(below->right, above);
    return below;
  }
  above->left = merge_intervals(below, above->left);
  return above;
}

void map_block(const struct block* block) {
  if (!block->mapped) return;
  /* Even a block of no bytes must have an address of its own. */
  const uintptr_t start = (uintptr_t)block->start, end = start + (block->extent ? block->extent : 1);
  pthread_mutex_lock(&interval_lock);
  const struct interval* other = find_intersection(start, end);
  if (other) {
    char text[CALL_TEXT_BYTES];
    report(OVERLAP, &block->origin,
           "%s returned %#zx..%#zx (by usable size), which overlaps the live block %#zx..%#zx from %s of %zu "
           "bytes",
           call_text(&block->origin, text), start, end, other->start, other->end,
           entry_points[other->entry].name, other->size);
    stop_workload();
  }
  struct interval* node = spare_intervals;
  if (node) {
    spare_intervals = node->left;
  } else {
    if (intervals_used == LENGTH(interval_pool)) give_up("too many live blocks for the interval map");
    node = &interval_pool[intervals_used++];
  }
  *node = (struct interval){.start = start, .end = end, .entry = block->origin.entry, .size = block->size};
  insert_interval(node);
  ++live_interval_count;
  pthread_mutex_unlock(&interval_lock);
}

void unmap_block(const struct block* block) {
  if (!block->mapped) return;
  const uintptr_t start = (uintptr_t)block->start;
  pthread_mutex_lock(&interval_lock);
  struct interval** link = &interval_root;
  while ((*link)->start != start) link = start < (*link)->start ? &(*link)->left : &(*link)->right;
  struct interval* node = *link;
  *link = merge_intervals(node->left, node->right);
  node->left = spare_intervals;
  spare_intervals = node;
  --live_interval_count;
  pthread_mutex_unlock(&interval_lock);
}

size_t mapped_block_count(void) { return live_interval_count; }

bool lies_in_live_block(uintptr_t start, uintptr_t end) {
  pthread_mutex_lock(&interval_lock);
  const struct interval* node = find_intersection(start, end);
  const bool inside = node && node->start <= start && end <= node->start + node->size;
  pthread_mutex_unlock(&interval_lock);
  return inside;
}
