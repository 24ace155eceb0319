#include "stressors/benchmarks/benchmark.hpp"

namespace heapstress {
namespace {

// An entry has three slots and a key. Entries form a ring through kHead, most recently used first.
class LruPart final : public BenchmarkPart {
 public:
  LruPart(Mutator& mutator, const Controller& controller)
      : BenchmarkPart(mutator, controller),
        free_entries_(65536 * scale_ / threads_),
        keys_(4 * free_entries_) {
    mutator_.allocate(kIndex, keys_ / kRowSlots);
    for (uint32_t row = 0; row < keys_ / kRowSlots; ++row) {
      mutator_.allocate(kRow, kRowSlots);
      mutator_.store(kIndex, row, kRow);
    }
    mutator_.allocate(kHead, 3, 1);
    mutator_.store(kHead, kNext, kHead);
    mutator_.store(kHead, kPrevious, kHead);
    allocations_ += keys_ / kRowSlots + 2;
  }

  void step() override {
    constexpr uint32_t kAccessesInStep = 4;
    lap();
    for (uint32_t count = 0; count < kAccessesInStep; ++count)
      access(random_.below(random_.below(keys_) + 1));
  }

 private:
  static constexpr uint32_t kRowSlots = 1024;
  static constexpr uint32_t kPrevious = 0, kNext = 1, kData = 2;
  static constexpr Reg kIndex = kOwnRegisters, kRow = kOwnRegisters + 1, kHead = kOwnRegisters + 2,
                       kEntry = kOwnRegisters + 3, kWords = kOwnRegisters + 4, kBefore = kOwnRegisters + 5,
                       kAfter = kOwnRegisters + 6;

  void access(uint32_t key) {
    mutator_.load(kRow, kIndex, key / kRowSlots);
    mutator_.load(kEntry, kRow, key % kRowSlots);
    if (mutator_.is_null(kEntry)) {
      add_entry(key);
    } else {
      unlink_entry();
    }
    mutator_.load(kAfter, kHead, kNext);
    mutator_.store(kEntry, kPrevious, kHead);
    mutator_.store(kEntry, kNext, kAfter);
    mutator_.store(kAfter, kPrevious, kEntry);
    mutator_.store(kHead, kNext, kEntry);
  }

  void add_entry(uint32_t key) {
    const uint64_t carry = free_entries_ == 0 ? evict() : 0;
    if (free_entries_ > 0) --free_entries_;
    mutator_.allocate_with_word(kEntry, 3, key);
    mutator_.allocate(kWords, 0, 16 + random_.below(81));
    mutator_.write(kWords, 0, carry * 3 + key);
    mutator_.store(kEntry, kData, kWords);
    set_index(key, kEntry);
    allocations_ += 2;
  }

  uint64_t evict() {
    mutator_.load(kEntry, kHead, kPrevious);
    unlink_entry();
    mutator_.store(kEntry, kNext, kNull);
    mutator_.store(kEntry, kPrevious, kNull);
    set_index(mutator_.read(kEntry, 0), kNull);
    mutator_.load(kWords, kEntry, kData);
    return mutator_.read(kWords, 0);
  }

  void unlink_entry() {
    mutator_.load(kBefore, kEntry, kPrevious);
    mutator_.load(kAfter, kEntry, kNext);
    mutator_.store(kBefore, kNext, kAfter);
    mutator_.store(kAfter, kPrevious, kBefore);
  }

  void set_index(uint32_t key, Reg entry) {
    mutator_.load(kRow, kIndex, key / kRowSlots);
    mutator_.store(kRow, key % kRowSlots, entry);
  }

  uint64_t digest(uint64_t hash) override {
    for (mutator_.load(kEntry, kHead, kNext); !mutator_.same(kEntry, kHead);
         mutator_.load(kEntry, kEntry, kNext)) {
      mutator_.load(kWords, kEntry, kData);
      hash = fold(fold(fold(hash, mutator_.read(kEntry, 0)), mutator_.payload_words(kWords)),
                  mutator_.read(kWords, 0));
    }
    return hash;
  }

  uint32_t free_entries_;
  const uint32_t keys_;
};

const Registration kLruBenchmark(describe_benchmark("lru", "a cache whose entries die old, out of order",
                                                    240'000, 104, run_parts<LruPart>),
                                 Catalog::kBenchmarks);

}  // namespace
}  // namespace heapstress
