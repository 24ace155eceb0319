// Lists whose elements lie far from their holder, so that nearly every reference crosses regions. Each round
// replaces a tenth of the references and a tenth of the holders. Elements live for some rounds and so die
// old, which brings marking cycles and mixed collections.

#include <utility>

#include "stressors/support.hpp"

namespace heapstress {
namespace {

class FarLists {
 public:
  FarLists(Mutator& mutator, Controller& controller)
      : mutator_(mutator),
        controller_(controller),
        references_(controller.option("references")),
        element_words_(controller.option("element-size") / 8),
        distance_bytes_(std::max(controller.option("distance"), controller.heap().region_bytes)) {
    // A holder and its elements are replaced as one, so the old and the new briefly live together.
    const uint64_t list_bytes = object_bytes(references_, 0) + references_ * object_bytes(0, element_words_);
    const uint64_t live_bytes = std::min(controller.live_share_bytes() * 3 / 4,
                                         controller.heap().max_heap_bytes / 4 / controller.thread_count());
    lists_ = std::max<uint64_t>(1, live_bytes / list_bytes);
  }

  void build() {
    mutator_.allocate(kLists, lists_);
    if (!mutator_.address(kLists)) controller_.skip("the allocator lacks the capability 'placement'");
    replace_holders(0, 1);
  }

  void run_round(uint32_t offset) {
    for (uint32_t list = 0; list < lists_; ++list) {
      mutator_.load(kHolder, kLists, list);
      for (uint32_t slot = (offset + list) % kPeriod; slot < references_; slot += kPeriod)
        link_far_element(slot);
    }
    replace_holders(offset % kPeriod, kPeriod);
  }

 private:
  static constexpr Reg kLists = r0, kHolder = r1, kElement = r2;
  static constexpr uint32_t kPeriod = 10;

  // All holders first, so that one stretch of garbage separates them all from their elements.
  void replace_holders(uint32_t first, uint32_t stride) {
    for (uint32_t list = first; list < lists_; list += stride) {
      mutator_.allocate(kHolder, references_);
      mutator_.store(kLists, list, kHolder);
    }
    for (uint32_t list = first; list < lists_; list += stride) {
      mutator_.load(kHolder, kLists, list);
      for (uint32_t slot = 0; slot < references_; ++slot) link_far_element(slot);
    }
    controller_.add("cross_region_references", std::exchange(far_links_, 0));
    controller_.add("near_references", std::exchange(near_links_, 0));
  }

  void link_far_element(uint32_t slot) {
    constexpr uint32_t kAttempts = 32;
    bool is_far = false;
    for (uint32_t attempt = 0; attempt < kAttempts && !is_far; ++attempt) {
      if (attempt > 0)
        mutator_.churn(distance_bytes_ / 8 / object_bytes(0, element_words_) + 1, element_words_ + 1);
      mutator_.allocate(kElement, 0, element_words_);
      const uint64_t holder = mutator_.address(kHolder).value_or(0);
      const uint64_t element = mutator_.address(kElement).value_or(0);
      is_far = std::max(holder, element) - std::min(holder, element) >= distance_bytes_;
    }
    mutator_.store(kHolder, slot, kElement);
    ++(is_far ? far_links_ : near_links_);
  }

  Mutator& mutator_;
  Controller& controller_;
  const uint32_t references_, element_words_;
  const uint64_t distance_bytes_;
  uint32_t lists_;
  uint64_t far_links_ = 0, near_links_ = 0;
};

void churn_remembered_sets(Mutator& mutator, Controller& controller) {
  FarLists lists(mutator, controller);
  lists.build();
  while (controller.next_iteration()) lists.run_round(controller.iteration() % 10);
}

void prove_remembered_set(Proof& proof) {
  proof.require("cross_region_references", 9 * proof.count("near_references") + 1);
  proof.require("collections");
  if (proof.is_collector("G1") && !proof.has("handles")) {
    proof.hope_for("marking_cycles");
    proof.hope_for("mixed");
  }
}

const Registration kRememberedSet({
    .name = "remembered-set",
    .summary = "lists whose elements lie at least 1 MiB from their holder; a tenth of each replaced a round",
    .options = {{"references", 16, "elements in a list", 1, 4096},
                {"element-size", kKiB, "payload bytes in an element", 8, 64 * kKiB},
                {"distance", kMiB, "least bytes between a holder and its elements", 1, 64 * kMiB}},
    .flags =
        [](uint64_t heap_bytes, uint64_t) {
          return std::vector<std::string>{young_flag(heap_bytes, 8), "-XX:InitiatingHeapOccupancyPercent=35",
                                          "-XX:-G1UseAdaptiveIHOP", "-XX:MaxTenuringThreshold=2"};
        },
    .trigger = {{"churn_remembered_sets"}},
    .run =
        [](Mutator& mutator, Controller& controller) {
          mutator.in_frame("churn_remembered_sets", [&] { churn_remembered_sets(mutator, controller); });
        },
    .prove = prove_remembered_set,
});

}  // namespace
}  // namespace heapstress
