// Long chains in which each ephemeron's value leads to the next one's key, directly or through a slot. They
// are made forwards, backwards and shuffled, so no single pass over a table finishes them. Keys may be older
// than values, and values may refer to their own keys. A chain is cut in the middle, and then dropped.

#include <algorithm>
#include <numeric>

#include "stressors/probes/canaries.hpp"

namespace heapstress::probes::ephemeron_chains {
namespace {

constexpr Reg kKeys = r0, kHead = r1, kKey = r2, kValue = r3, kNext = r4;

std::vector<uint32_t> order_of_links(uint32_t length, Random& random) {
  std::vector<uint32_t> order(length);
  std::iota(order.begin(), order.end(), 0);
  if (random.one_in(3)) {
    for (uint32_t index = 1; index < length; ++index) std::swap(order[index], order[random.below(index + 1)]);
  } else if (random.one_in(2)) {
    std::ranges::reverse(order);
  }
  return order;
}

void link_keys(Mutator& mutator, Random& random, uint32_t number, uint32_t position) {
  mutator.load(kKey, kKeys, position);
  mutator.load(kValue, kKeys, position + 1);
  if (random.one_in(2)) {
    mutator.move(kNext, kValue);
    mutator.allocate(kValue, 2);
    mutator.store(kValue, 0, kNext);
    if (random.one_in(2)) mutator.store(kValue, 1, kKey);
  }
  mutator.set_ephemeron(number, kKey, kValue);
}

// Returns the number of links.
uint32_t build_chain(Mutator& mutator, Random& random) {
  const uint32_t length = random.one_in(4) ? kReferenceCount : 1 + random.skewed(kReferenceCount - 1);
  mutator.allocate(kKeys, length + 1);
  for (uint32_t position = 0; position <= length; ++position) {
    allocate_canary(mutator, kKey);
    mutator.store(kKeys, position, kKey);
    if (random.one_in(length)) promote(mutator, kKey);
  }
  const std::vector<uint32_t> order = order_of_links(length, random);
  for (uint32_t number = 0; number < length; ++number) link_keys(mutator, random, number, order[number]);
  mutator.load(kHead, kKeys, 0);
  // An old table that is dead would still keep young keys.
  for (uint32_t position = 0; position <= length; ++position) mutator.store(kKeys, position, kNull);
  for (const Reg reg : {kKeys, kKey, kValue, kNext}) mutator.drop(reg);
  return length;
}

void collect_over_chain(Mutator& mutator, Controller& controller) {
  Random& random = controller.random();
  for (uint32_t count = random.between(1, 3); count > 0; --count) {
    if (random.one_in(3)) {
      mutator.collect(Collection::kFull);
    } else if (random.one_in(2) || !run_cycle(mutator, controller)) {
      collect_young(mutator);
    }
  }
  mutator.check();
}

uint32_t count_links_left(Mutator& mutator, uint32_t length) {
  uint32_t links = 0;
  for (uint32_t number = 0; number < length; ++number) {
    mutator.get_ephemeron(kValue, number);
    if (!mutator.is_null(kValue)) ++links;
  }
  mutator.drop(kValue);
  return links;
}

void probe_ephemerons(Mutator& mutator, Controller& controller) {
  while (controller.next_iteration()) {
    const uint32_t length = build_chain(mutator, controller.random());
    collect_over_chain(mutator, controller);
    controller.add("links_kept", count_links_left(mutator, length));
    mutator.set_ephemeron(controller.random().below(length), kNull, kNull);
    collect_over_chain(mutator, controller);
    if (controller.random().one_in(2)) mutator.settle();
    mutator.drop(kHead);
    mutator.settle();
    const uint32_t links_ended = length - count_links_left(mutator, length);
    controller.add("links_cleared", std::max(links_ended, 1U) - 1);  // one was cut
  }
}

void prove(Proof& proof) {
  proof.require("collections");
  proof.require("links_kept");
  proof.require("links_cleared");
}

const Registration kRegistration({
    .name = "ephemeron-chains",
    .summary = "chains of ephemerons in every order, over keys and values of mixed ages",
    .needs = {HS_TABLE_EPHEMERON},
    .threads = 1,
    .heap_bytes = 32 * kMiB,
    .flags = [](uint64_t, uint64_t) { return std::vector<std::string>{"-XX:MaxTenuringThreshold=2"}; },
    .run = probe_ephemerons,
    .prove = prove,
});

}  // namespace
}  // namespace heapstress::probes::ephemeron_chains
