// Asks for an object that can never fit, and goes on working. The oracle demands a refusal, whatever the
// collector is doing. The request must leave nothing behind: a cursor moved past its limit, a size that
// wrapped, a cycle or a flag that stays set. So each is followed at once by ordinary work, up to most of what
// the heap promises.

#include <algorithm>

#include "harness/plugin/heap_flags.hpp"
#include "stressors/probes/featured_objects.hpp"

namespace heapstress::probes::impossible_requests {
namespace {

constexpr Reg kRequest = r4, kChain = r5, kLink = r6;
constexpr uint64_t kLargestObjectBytes = object_bytes(HS_SHAPE_MAX_COUNT, HS_SHAPE_MAX_COUNT - 1);

// From the smallest up, so that a heap without a limit shows before it has filled the machine.
std::vector<uint64_t> impossible_sizes(const hs_heap_info& heap) {
  std::vector<uint64_t> sizes = {
      heap.max_heap_bytes + 8, 2 * heap.max_heap_bytes, 2 * kGiB - 8,       2 * kGiB,
      2 * kGiB + 64,           kLargestObjectBytes - 8, kLargestObjectBytes};
  std::erase_if(sizes,
                [&](uint64_t bytes) { return bytes <= heap.max_heap_bytes || bytes > kLargestObjectBytes; });
  std::ranges::sort(sizes);
  return sizes;
}

void request_object(Mutator& mutator, Controller& controller, uint64_t bytes) {
  const uint64_t words = (bytes - object_bytes(0, 0)) / 8;
  // A virtual machine may have narrower slots, and then an array of them fits.
  const bool prefers_slots = !controller.has(HS_TABLE_HANDLES) && controller.random().one_in(2);
  const uint64_t slots = prefers_slots ? std::min<uint64_t>(words, HS_SHAPE_MAX_COUNT)
                                       : words - std::min<uint64_t>(words, HS_SHAPE_MAX_COUNT - 1);
  mutator.try_allocate(kRequest, slots, words - slots);
  controller.add("requests_refused");
}

// The code cache and the metaspace have limits of their own.
void request_native_memory(Mutator& mutator, Controller& controller) {
  constexpr uint32_t kBlobNumber = kBlobCount - 1;
  if (controller.has(HS_TABLE_HANDLES)) return;
  const uint32_t bytes =
      any_of<uint32_t>({INT32_MAX, 1U << 31, UINT32_MAX - 7, UINT32_MAX}, controller.random());
  const std::vector<hs_code_heap> heaps = mutator.code_heaps();
  if (!heaps.empty() && std::ranges::all_of(heaps, [&](auto& heap) { return heap.capacity_bytes < bytes; })) {
    mutator.allocate_blob(kBlobNumber, any_of(heaps, controller.random()).blob_type, bytes);
  }
  const std::optional<std::string> limit = value_of_option(controller.flags(), "MaxMetaspaceSize");
  if (controller.has(HS_TABLE_METASPACE) && limit &&
      parse_size_bytes(*limit, "MaxMetaspaceSize") < bytes / 2) {
    mutator.allocate(kRequest, 0);
    mutator.define_class(kRequest, bytes);
    mutator.define_class(kRequest, kKiB);
    mutator.drop(kRequest);
  }
}

// A clone is an allocation with a path of its own, and the heap has no room for two objects of this size.
void request_clone(Mutator& mutator, Controller& controller) {
  const uint64_t words = controller.heap().max_heap_bytes / 8 / 20 * 11;
  if (!controller.has(HS_TABLE_BULK) || controller.has(HS_TABLE_HANDLES) || words > 8 * kMiB) return;
  mutator.try_allocate(kRequest, 2, words);
  mutator.try_clone(kLink, kRequest);
  controller.add("clones_refused", !mutator.is_null(kRequest) && mutator.is_null(kLink) ? 1 : 0);
  mutator.drop(kRequest);
  mutator.drop(kLink);
}

// Most rounds allocate little, which is enough to step on a cursor that is out of place.
void work_as_usual(Mutator& mutator, Controller& controller) {
  constexpr uint32_t kLinkWords = 250;
  const uint64_t bytes = controller.live_share_bytes() / (controller.random().one_in(4) ? 4 : 64);
  for (uint64_t links = bytes / object_bytes(1, kLinkWords) + 1; links > 0; --links) {
    mutator.allocate(kLink, 1, kLinkWords);
    mutator.store(kLink, 0, kChain);
    mutator.move(kChain, kLink);
  }
  mutator.drop(kLink);
  mutator.drop(kChain);
}

void ask_for_too_much(Mutator& mutator, Controller& controller) {
  const std::vector<uint64_t> sizes = impossible_sizes(controller.heap());
  if (sizes.empty()) controller.skip("no object can be larger than this heap");
  Random& random = controller.random();
  const uint32_t phases = controller.thread_index() == 0 ? mutator.cycle_phases().size() : 0;
  FeaturedObjects objects(mutator, controller);
  while (controller.next_iteration()) {
    objects.make_old_and_large();
    objects.make_small();
    objects.give_features();
    const bool holds_cycle = phases > 0 && random.one_in(2);
    if (holds_cycle) mutator.run_to(random.below(phases));
    if (random.one_in(4)) request_native_memory(mutator, controller);
    for (uint32_t count = random.between(1, 3); count > 0; --count)
      request_object(mutator, controller, sizes[controller.iteration() % sizes.size()]);
    work_as_usual(mutator, controller);
    if (holds_cycle) mutator.finish_cycle();
    objects.inspect();
    objects.release();
    // The heap must still have room for a big object, once nothing is pinned.
    run_on_first_thread(controller, [&] {
      if (controller.iteration() % 8 == 1) request_clone(mutator, controller);
      const uint64_t bytes = controller.heap().max_live_bytes / (controller.has("moving") ? 4 : 32);
      mutator.allocate(kRequest, 0, bytes / 8);
      mutator.drop(kRequest);
    });
  }
}

const Registration kRegistration({
    .name = "impossible-requests",
    .summary = "asks for more than the heap can ever hold, up to 2^32 bytes, and then works as usual",
    .threads = 1,
    .heap_bytes = 32 * kMiB,
    .flags =
        [](uint64_t heap_bytes, uint64_t) {
          return std::vector<std::string>{young_flag(heap_bytes, 16), "-XX:MaxTenuringThreshold=1",
                                          "-XX:MaxMetaspaceSize=64m"};
        },
    .run = ask_for_too_much,
    .prove = [](Proof& proof) { proof.require("requests_refused"); },
});

}  // namespace
}  // namespace heapstress::probes::impossible_requests
