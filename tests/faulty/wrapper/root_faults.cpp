// Faults that hide some roots from the collector. faults.json says what each one is.

#include <mutex>
#include <vector>

#include "tests/faulty/wrapper/wrapper.hpp"

namespace heapstress::faulty {
namespace {

// `shorten` may lower the count of a range.
template <void (*shorten)(hs_root_range& range)>
void show_shortened_roots() {
  shown_host.roots = [](uint32_t* count) -> const hs_root_range* {
    constexpr size_t kMostRanges = 1 << 18;
    static std::mutex mutex;
    static std::vector<hs_root_range> shown;
    const std::lock_guard lock(mutex);
    shown.reserve(kMostRanges);  // so that it never moves
    const hs_root_range* real = real_host.roots(count);
    while (shown.size() < *count) shorten(shown.emplace_back(real[shown.size()]));
    return shown.data();
  };
}

void drop_last_of_full_range(hs_root_range& range) {
  if (range.kind == HS_ROOT_JNI_HANDLES && range.count == 1024) --range.count;
}

void drop_high_registers(hs_root_range& range) {
  if (range.kind == HS_ROOT_THREAD && range.count > 96 && range.count < 256) range.count = 96;
}

void drop_late_threads(hs_root_range& range) {
  if (range.kind == HS_ROOT_MONITORS && range.thread_index >= 8) range.count = 0;
}

// The wrapped collector asks for the roots once in each collection.
void skip_roots_at_epoch_wrap() {
  shown_host.roots = [](uint32_t* count) {
    static uint16_t epoch = 0;
    const hs_root_range* ranges = real_host.roots(count);
    if (++epoch == 0) *count = 0;
    return ranges;
  };
}

constexpr Fault kRootFaults[] = {
    {"roots-skipped-at-epoch-wrap", "semispace", skip_roots_at_epoch_wrap},
    {"full-root-range-cut-short", "semispace", show_shortened_roots<drop_last_of_full_range>},
    {"high-registers-not-scanned", "parallel", show_shortened_roots<drop_high_registers>},
    {"ninth-thread-monitors-skipped", "g1", show_shortened_roots<drop_late_threads>},
};

}  // namespace

std::span<const Fault> root_faults() { return kRootFaults; }

}  // namespace heapstress::faulty
