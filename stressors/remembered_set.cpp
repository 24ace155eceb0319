// Lists whose elements lie far from their holder, so that nearly every reference crosses regions. Each round
// replaces a tenth of the references and a tenth of the holders. Elements live for some rounds and so die
// old, which brings marking cycles and mixed collections.

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "stressors/support.hpp"

namespace heapstress {
namespace {

class FarLists {
 public:
  FarLists(Mutator& mutator, Controller& controller)
      : mutator_(mutator),
        controller_(controller),
        element_words_(std::min(controller.option("element-size"), controller.live_share_bytes() / 16) / 8),
        references_(
            std::clamp<uint64_t>(controller.live_share_bytes() / 4 / (object_bytes(0, element_words_) + 8), 1,
                                 controller.option("references"))),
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
    if (distance_bytes_ >= controller_.heap().max_heap_bytes) give_up();
    renew_garbage_budget();
    if (replace_holders(0, 1) == 0 && garbage_budget_bytes_ == 0) give_up();
  }

  void run_round(uint32_t offset) {
    renew_garbage_budget();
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

  [[noreturn]] void give_up() {
    controller_.leave_untested(fmt::format("In a heap of {}, no element came to lie {} from its holder.",
                                           format_bytes(controller_.heap().max_heap_bytes),
                                           format_bytes(distance_bytes_)));
  }

  // Where new objects never get far enough, each link would otherwise cost several heaps of garbage.
  void renew_garbage_budget() {
    garbage_budget_bytes_ =
        std::max(2 * controller_.heap().max_heap_bytes, 64 * kMiB) / controller_.thread_count();
  }

  // All holders first, so that one stretch of garbage separates them all from their elements. Returns how
  // many links were far.
  uint64_t replace_holders(uint32_t first, uint32_t stride) {
    for (uint32_t list = first; list < lists_; list += stride) {
      mutator_.allocate(kHolder, references_);
      mutator_.store(kLists, list, kHolder);
    }
    for (uint32_t list = first; list < lists_; list += stride) {
      mutator_.load(kHolder, kLists, list);
      for (uint32_t slot = 0; slot < references_; ++slot) link_far_element(slot);
    }
    controller_.add("cross_region_references", far_links_);
    controller_.add("near_references", std::exchange(near_links_, 0));
    return std::exchange(far_links_, 0);
  }

  void link_far_element(uint32_t slot) {
    bool is_far = false;
    do {
      mutator_.allocate(kElement, 0, element_words_);
      const uint64_t holder = mutator_.address(kHolder).value_or(0);
      const uint64_t element = mutator_.address(kElement).value_or(0);
      is_far = std::max(holder, element) - std::min(holder, element) >= distance_bytes_;
    } while (!is_far && allocate_spacing());
    mutator_.store(kHolder, slot, kElement);
    ++(is_far ? far_links_ : near_links_);
  }

  // Garbage of the elements' size. False once the round's budget is spent.
  bool allocate_spacing() {
    if (garbage_budget_bytes_ == 0) return false;
    const uint64_t element_bytes = object_bytes(0, element_words_);
    const uint64_t objects = distance_bytes_ / 8 / element_bytes + 1;
    mutator_.churn(objects, element_words_ + 1);
    garbage_budget_bytes_ -= std::min(garbage_budget_bytes_, objects * element_bytes);
    return true;
  }

  Mutator& mutator_;
  Controller& controller_;
  const uint32_t element_words_, references_;
  const uint64_t distance_bytes_;
  uint32_t lists_;
  uint64_t far_links_ = 0, near_links_ = 0, garbage_budget_bytes_ = 0;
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
