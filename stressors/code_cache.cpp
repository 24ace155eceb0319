// Fills the code cache with blobs of every type, frees half, fills the holes, and frees the rest. The blobs'
// roots are the only paths to their objects. At the end the empty cache must be in one piece again.

#include <algorithm>

#include "stressors/support.hpp"

namespace heapstress {
namespace {

class BlobChurn {
 public:
  BlobChurn(Mutator& mutator, Controller& controller)
      : mutator_(mutator),
        controller_(controller),
        random_(controller.random()),
        heaps_(mutator.code_heaps()) {
    if (heaps_.empty()) controller.fail("wrong-code-heap", "The code cache lists no heap.");
    for (const hs_code_heap& heap : heaps_) largest_blob_bytes_ += heap.capacity_bytes / 64;
  }

  void run_iteration() {
    fill();
    collect_young(mutator_);
    std::erase_if(live_, [&](uint32_t number) { return random_.one_in(2) && release(number); });
    fill();
    std::erase_if(live_, [&](uint32_t number) { return release(number); });
    next_number_ = 0;
  }

  // The oracle demands that these fit. A JVM keeps code of its own among ours, so there they need not.
  void check_coalesced() {
    if (controller_.has(HS_TABLE_HANDLES)) return;
    for (uint32_t index = 0; index < heaps_.size(); ++index) {
      const hs_code_heap& heap = heaps_[index];
      const uint32_t bytes = std::min<uint64_t>(heap.capacity_bytes * 9 / 10, UINT32_MAX);
      mutator_.allocate_blob(index, heap.blob_type, bytes);
    }
    controller_.add("coalescing_checks");
  }

 private:
  void fill() {
    uint64_t blobs = 0;
    for (; next_number_ < kBlobCount && add_blob(next_number_); ++blobs) live_.push_back(next_number_++);
    controller_.add("blobs", blobs);
  }

  bool add_blob(uint32_t number) {
    const hs_code_heap& heap = heaps_[random_.below(heaps_.size())];
    const uint32_t bytes = 64 + random_.skewed(std::min<uint64_t>(largest_blob_bytes_, INT32_MAX));
    const std::optional<uint32_t> type = mutator_.allocate_blob(number, heap.blob_type, bytes);
    if (!type) {
      controller_.add("code_cache_exhaustions");
      return false;
    }
    if (*type != heap.blob_type) controller_.add("blob_overflows");
    mutator_.allocate(r0, 0, 2);
    mutator_.set_blob_root(number, random_.below(kRootsInBlob), r0);
    return true;
  }

  bool release(uint32_t number) {
    for (uint32_t index = 0; index < kRootsInBlob; ++index) mutator_.get_blob_root(r0, number, index);
    mutator_.free_blob(number);
    return true;
  }

  Mutator& mutator_;
  Controller& controller_;
  Random& random_;
  const std::vector<hs_code_heap> heaps_;
  uint64_t largest_blob_bytes_ = 0;
  std::vector<uint32_t> live_;
  uint32_t next_number_ = 0;
};

void churn_code_cache(Mutator& mutator, Controller& controller) {
  BlobChurn churn(mutator, controller);
  while (controller.next_iteration()) churn.run_iteration();
  controller.barrier();
  if (controller.thread_index() == 0) churn.check_coalesced();
}

void prove_code_cache(Proof& proof) {
  proof.require("blobs");
  proof.require("code_cache_exhaustions");
  if (proof.has("events")) proof.require("event.jdk.CodeCacheFull");
}

const Registration kCodeCache({
    .name = "code-cache",
    .summary = "fills and fragments the code cache with blobs that hold roots; odd seeds segment it",
    .needs = {HS_TABLE_CODE_CACHE},
    .flags =
        [](uint64_t, uint64_t seed) {
          return std::vector<std::string>{
              seed % 2 == 1 ? "-XX:+SegmentedCodeCache" : "-XX:-SegmentedCodeCache",
              "-XX:ReservedCodeCacheSize=24m"};
        },
    .run = churn_code_cache,
    .prove = prove_code_cache,
});

}  // namespace
}  // namespace heapstress
