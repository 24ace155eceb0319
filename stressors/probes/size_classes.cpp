// Allocates every size up to 4 KiB, and the neighbours of the usual class boundaries beyond, in memory that
// the pass before has dirtied. One object of each size survives the next collections, between dead
// neighbours. The heap starts small and is emptied now and then, so memory is also committed, given back and
// reused for other sizes.

#include <fmt/format.h>

#include <algorithm>

#include "stressors/probes/canaries.hpp"

namespace heapstress::probes::size_classes {
namespace {

constexpr Reg kKept = r0, kObject = r1, kLeaf = r2;
constexpr uint32_t kLeastWords = object_bytes(0, 0) / 8, kEverySizeUpToWords = 512;
constexpr uint32_t kRandomSizes = 64, kBytesOfEachSize = 4 * kKiB;

// In words, with the header.
std::vector<uint32_t> sizes_of_pass(const Controller& controller, Random& random) {
  const uint32_t most_words = std::min<uint64_t>(controller.live_share_bytes() / 8 / 8, 128 * kKiB);
  std::vector<uint32_t> sizes;
  for (uint32_t words = kLeastWords; words <= std::min(kEverySizeUpToWords, most_words); ++words)
    sizes.push_back(words);
  for (uint32_t power = kEverySizeUpToWords; power <= most_words; power *= 2) {
    for (uint32_t quarters = 4; quarters < (power < 8 * kKiB ? 8 : 5); ++quarters) {
      for (uint32_t words = power / 4 * quarters - 2; words <= power / 4 * quarters + 1; ++words)
        sizes.push_back(words);
    }
  }
  for (uint32_t count = 0; count < kRandomSizes; ++count)
    sizes.push_back(kLeastWords + random.below(std::min(most_words, 4096U) + 1));
  for (uint32_t index = 1; index < sizes.size(); ++index)
    std::swap(sizes[index], sizes[random.below(index + 1)]);
  return sizes;
}

// All payload, all slots or both, since many collectors keep those apart. The last slot holds a leaf.
void allocate_of_size(Mutator& mutator, Random& random, uint32_t words) {
  const uint32_t free_words = words - kLeastWords;
  const uint32_t choices[] = {0, free_words, random.below(free_words + 1)};
  const uint32_t slots = choices[random.below(3)];
  mutator.allocate(kObject, slots, free_words - slots);
  if (slots == 0) return;
  mutator.allocate(kLeaf, 0);
  mutator.store(kObject, slots - 1, kLeaf);
}

void run_pass(Mutator& mutator, Controller& controller, UsedPages& dirtied) {
  Random& random = controller.random();
  const std::vector<uint32_t> sizes = sizes_of_pass(controller, random);
  const bool has_hashes = controller.has(HS_TABLE_HASH);
  // Rounding up to classes, pages and regions may take as much again.
  uint64_t spare_bytes = controller.live_share_bytes() / 3;
  const UsedPages dirtied_before = dirtied;
  uint64_t in_dirty_memory = 0;
  mutator.allocate(kKept, sizes.size());
  mutator.churn(64, 0);
  for (uint32_t index = 0; index < sizes.size(); ++index) {
    const uint32_t bytes = 8 * sizes[index];
    mutator.churn(1 + kBytesOfEachSize / bytes, sizes[index] - sizeof(hs_object) / 8);
    allocate_of_size(mutator, random, sizes[index]);
    in_dirty_memory += dirtied_before.overlaps(mutator, kObject) ? 1 : 0;
    dirtied.add(mutator, kObject);
    if (has_hashes) mutator.identity_hash(kObject);
    if (bytes <= spare_bytes && (bytes <= 64 * kKiB || random.one_in(3))) {
      spare_bytes -= bytes;
      mutator.store(kKept, index, kObject);
    }
    mutator.drop(kObject);
  }
  controller.add("sizes_allocated", sizes.size());
  if (mutator.address(kKept)) controller.add("objects_in_reused_memory", in_dirty_memory);
}

void probe_size_classes(Mutator& mutator, Controller& controller) {
  UsedPages dirtied;
  while (controller.next_iteration()) {
    run_pass(mutator, controller, dirtied);
    collect_young(mutator);
    mutator.check();
    if (controller.iteration() % 2 == 1) {
      mutator.collect(Collection::kFull);
      mutator.check();
    }
    mutator.drop(kKept);
    if (controller.iteration() % 3 == 2) mutator.settle();
  }
}

void prove(Proof& proof) {
  proof.require("collections");
  if (proof.is_counted("objects_in_reused_memory")) proof.hope_for("objects_in_reused_memory");
  if (proof.count("objects_in_reused_memory") == 0)
    proof.leave_unconfirmed("an object was made in dirty memory", "no address was seen twice");
}

std::vector<std::string> flags(uint64_t heap_bytes, uint64_t /*seed*/) {
  return {fmt::format("-Xms{}k", std::max(2 * kMiB, heap_bytes / 4) / kKiB)};
}

const Registration kRegistration({
    .name = "size-classes",
    .summary =
        "every small size and the edges of size classes, in dirty memory of a heap that grows and shrinks",
    .threads = 1,
    .heap_bytes = 48 * kMiB,
    .flags = flags,
    .run = probe_size_classes,
    .prove = prove,
});

}  // namespace
}  // namespace heapstress::probes::size_classes
