#include "allocators/kit/runtime/code_cache.hpp"

#include <cstring>

#include "harness/base/random.hpp"
#include "tests/unit/allocators/kit/fakes.hpp"
#include "tests/unit/catch.hpp"

namespace heapstress::kit {
namespace {

// More than a blob's header and rounding take.
constexpr uint64_t kBlobOverheadBytes = 256;

struct CacheFixture {
  explicit CacheFixture(std::initializer_list<Flag> flags)
      : cache(host.abi, FakeFlags({CodeCache::options()}, flags).options()) {}

  std::vector<uint64_t> sizes_kib() const {
    std::array<hs_code_heap, 4> heaps{};
    std::vector<uint64_t> sizes;
    for (const hs_code_heap& heap : std::span(heaps).first(cache.list_heaps(heaps))) {
      sizes.push_back(heap.capacity_bytes / kKiB);
    }
    return sizes;
  }

  FakeHost host;
  CodeCache cache;
};

using Sizes = std::vector<uint64_t>;

TEST_CASE("code heaps have HotSpot's sizes, and share what the given ones leave") {
  CHECK(CacheFixture({}).sizes_kib() == Sizes{120036, 120032, 5692});
  CHECK(CacheFixture({{"SegmentedCodeCache", kDisabled}}).sizes_kib() == Sizes{245760});
  CHECK(CacheFixture({{"ReservedCodeCacheSize", 8 * kMiB}}).sizes_kib() == Sizes{8192});
  CHECK(CacheFixture({{"ProfiledCodeHeapSize", kMiB}}).sizes_kib() == Sizes{239044, 1024, 5692});
}

TEST_CASE("code heap sizes that contradict the cache's are refused") {
  CHECK_THROWS_WITH(CacheFixture({{"ProfiledCodeHeapSize", 240 * kMiB}}),
                    "the code heap sizes, 240m in all, do not match -XX:ReservedCodeCacheSize=240m");
  CHECK_THROWS_WITH(CacheFixture({{"ReservedCodeCacheSize", 8 * kMiB}, {"ProfiledCodeHeapSize", kMiB}}),
                    "-XX:ProfiledCodeHeapSize needs -XX:+SegmentedCodeCache");
}

TEST_CASE("a blob spills in HotSpot's order, and a failure names the heap that was asked for") {
  const auto [asked, order, name] = GENERATE(table<uint32_t, std::vector<uint32_t>, std::string>(
      {{HS_BLOB_NON_PROFILED, {0, 1}, "CodeHeap 'non-profiled nmethods'"},
       {HS_BLOB_PROFILED, {1, 0}, "CodeHeap 'profiled nmethods'"},
       {HS_BLOB_NON_NMETHOD, {2, 0, 1}, "CodeHeap 'non-nmethods'"}}));
  CacheFixture fixture(
      {{"NonProfiledCodeHeapSize", kMiB}, {"ProfiledCodeHeapSize", kMiB}, {"NonNMethodCodeHeapSize", kMiB}});
  int warnings = 0;
  fixture.cache.on_first_full([&](const char*, const char*) { ++warnings; });

  std::vector<uint32_t> used;
  hs_blob blob{};
  while (fixture.cache.allocate(asked, 768 * kKiB, 0, blob) == HS_OK) used.push_back(blob.blob_type);
  CHECK(used == order);
  CHECK(fixture.cache.allocate(asked, UINT64_MAX, 0, blob) == HS_OUT_OF_MEMORY);

  const auto events = fixture.host.events_of("jdk.CodeCacheFull");
  REQUIRE(events.size() == 2);
  const auto& numbers = events[1].numbers;
  CHECK(events[1].texts.at("codeBlobType") == name);
  CHECK(numbers.at("fullCount") == 2);
  CHECK(numbers.at("entryCount") == 1);
  CHECK(numbers.at("methodCount") == (asked == HS_BLOB_NON_NMETHOD ? 0 : 1));
  CHECK(numbers.at("reservedTopAddress") - numbers.at("startAddress") == kMiB);
  CHECK(numbers.at("codeCacheMaxCapacity") == 3 * kMiB);
  CHECK(warnings == 1);
}

TEST_CASE("blobs never overlap, hold their roots until freed, and coalesce into the whole heap") {
  Random random(GENERATE(range(1, 6)));
  CacheFixture fixture({{"ReservedCodeCacheSize", 256 * kKiB}});
  struct Held {
    hs_blob blob;
    std::string code;
  };
  std::vector<Held> held;
  const auto free_any = [&] {
    std::swap(held[random.below(held.size())], held.back());
    const auto& [blob, code] = held.back();
    REQUIRE(std::memcmp(blob.memory, code.data(), code.size()) == 0);
    fixture.cache.free(blob.token);
    held.pop_back();
  };

  hs_object target{};
  for (int step = 0; step < 1000; ++step) {
    Held next{{}, std::string(random.skewed(20000), static_cast<char>(step))};
    if (fixture.cache.allocate(HS_BLOB_ALL, next.code.size(), random.below(4), next.blob) != HS_OK) {
      for (size_t count = (held.size() + 1) / 2; count > 0; --count) free_any();
      continue;
    }
    for (hs_ref& root : std::span(CodeCache::roots_of(next.blob.token), next.blob.root_count)) {
      REQUIRE(std::exchange(root, &target) == nullptr);
    }
    std::memcpy(next.blob.memory, next.code.data(), next.code.size());
    held.push_back(next);
  }
  CHECK_FALSE(fixture.host.events.empty());

  const StoppedWorld stopped;
  RootSet roots;
  fixture.cache.add_roots(roots);
  int64_t unvisited = 0;
  for (const Held& each : held) unvisited += each.blob.root_count;
  roots.claim_all([&](const hs_ref* root) { unvisited -= *root == &target ? 1 : 0; });
  CHECK(unvisited == 0);

  while (!held.empty()) free_any();
  hs_blob whole{};
  CHECK(fixture.cache.allocate(HS_BLOB_ALL, 256 * kKiB - kBlobOverheadBytes, 0, whole) == HS_OK);
}

}  // namespace
}  // namespace heapstress::kit
