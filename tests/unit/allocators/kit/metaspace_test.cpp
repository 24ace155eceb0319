#include "allocators/kit/runtime/metaspace.hpp"

#include <cstring>
#include <deque>
#include <set>

#include "harness/base/random.hpp"
#include "tests/unit/allocators/kit/fakes.hpp"
#include "tests/unit/catch.hpp"

namespace heapstress::kit {
namespace {

// A collector for which the owners in `alive` are reachable.
struct MetaspaceFixture : RuntimeHooks, Liveness {
  explicit MetaspaceFixture(std::initializer_list<Flag> flags)
      : metaspace(host.abi, FakeFlags({MetaspaceThreshold::options()}, flags).options(), *this) {}

  void collect_for_metadata(hs_thread*, MetadataNeed need, uint64_t) override {
    needs.push_back(need);
    if (need == MetadataNeed::kLimit || unloads_at_threshold) metaspace.unload(*this);
  }
  hs_ref survivor(hs_ref object) override { return alive.contains(object) ? object : nullptr; }

  hs_token add_loader() {
    alive.insert(&owners.emplace_back());
    return metaspace.create_loader(&owners.back());
  }
  void drop(hs_token loader) { alive.erase(&owners.at(loader - 1)); }
  char* allocate(hs_token loader, uint64_t bytes, uint32_t type = HS_METADATA_OTHER) {
    return static_cast<char*>(metaspace.allocate(nullptr, loader, type, bytes));
  }

  const StoppedWorld stopped;
  FakeHost host;
  Metaspace metaspace;
  std::deque<hs_object> owners;
  std::set<hs_ref> alive;
  std::vector<MetadataNeed> needs;
  bool unloads_at_threshold = true;
};

TEST_CASE("the metaspace asks for a collection at its threshold, and expands if that frees nothing") {
  MetaspaceFixture fixture({{"MetaspaceSize", kMiB}});
  fixture.unloads_at_threshold = false;
  const hs_token loader = fixture.add_loader();
  CHECK(fixture.allocate(loader, kMiB) != nullptr);
  CHECK(fixture.needs.empty());

  CHECK(fixture.allocate(loader, 128, HS_METADATA_CLASS) != nullptr);
  CHECK(fixture.needs == std::vector{MetadataNeed::kThreshold});
  const SeenEvent failure = fixture.host.events_of("jdk.MetaspaceAllocationFailure").at(0);
  CHECK(failure.numbers.at("size") == 128);
  CHECK(failure.texts.at("metadataType") == "Class");
  const SeenEvent change = fixture.host.events_of("jdk.MetaspaceGCThreshold").at(0);
  CHECK(change.texts.at("updater") == "expand_and_allocate");
  CHECK(change.numbers.at("oldValue") == kMiB);
  CHECK(change.numbers.at("newValue") == kMiB + 256 * kKiB);
}

TEST_CASE("the metaspace fails only after a full collection, and recovers") {
  MetaspaceFixture fixture({{"MaxMetaspaceSize", kMiB}});
  fixture.unloads_at_threshold = false;
  const hs_token first = fixture.add_loader();
  const hs_token second = fixture.add_loader();
  CHECK(fixture.allocate(first, kMiB) != nullptr);
  CHECK(fixture.allocate(second, 8) == nullptr);
  CHECK(fixture.needs == std::vector{MetadataNeed::kThreshold, MetadataNeed::kLimit});
  CHECK(fixture.allocate(second, UINT64_MAX) == nullptr);

  fixture.drop(first);
  CHECK(fixture.allocate(second, 8) != nullptr);
  CHECK_FALSE(fixture.metaspace.is_loaded(first));
  CHECK(fixture.host.events_of("jdk.MetaspaceOOM").size() == 2);
}

TEST_CASE("metadata arrives zeroed, lasts while its loader does, and is all given back") {
  Random random(GENERATE(range(1, 6)));
  MetaspaceFixture fixture({{"MetaspaceSize", 256 * kKiB}, {"MaxMetaspaceSize", 8 * kMiB}});
  struct Loader {
    hs_token token;
    std::vector<std::string_view> blocks;
  };
  std::vector<Loader> loaders(8);
  for (Loader& loader : loaders) loader.token = fixture.add_loader();

  for (int step = 0; step < 2000; ++step) {
    Loader& loader = loaders[random.below(loaders.size())];
    const auto stamp = static_cast<char>(loader.token % 100 + 1);
    const size_t bytes = random.skewed(70000);
    char* memory = fixture.allocate(loader.token, bytes, random.below(2));
    REQUIRE(memory != nullptr);
    REQUIRE(loader.blocks.emplace_back(memory, bytes) == std::string(bytes, 0));
    std::memset(memory, stamp, bytes);
    if (!random.one_in(10)) continue;
    for (const std::string_view block : loader.blocks) REQUIRE(block == std::string(block.size(), stamp));
    fixture.drop(loader.token);
    loader = {fixture.add_loader()};
    const MetaspaceUsage usage = fixture.metaspace.usage();
    REQUIRE(usage.total.used_bytes <= usage.total.committed_bytes);
    REQUIRE(usage.total.committed_bytes <= usage.threshold_bytes);
  }
  CHECK_FALSE(fixture.needs.empty());

  fixture.alive.clear();
  fixture.metaspace.unload(fixture);
  const MetaspaceUsage usage = fixture.metaspace.usage();
  CHECK(usage.total.used_bytes == 0);
  CHECK(usage.total.committed_bytes == 0);
  CHECK(usage.loaders_unloaded == fixture.owners.size());
}

TEST_CASE("the metaspace takes address space as it grows, and a block never spans two segments") {
  MetaspaceFixture fixture({});
  CHECK(fixture.metaspace.usage().total.reserved_bytes == 0);
  for (int round = 0; round < 3; ++round) {
    const hs_token loader = fixture.add_loader();
    for (const uint64_t mebibytes : {3, 3, 5, 7 + round})
      REQUIRE(fixture.allocate(loader, mebibytes * kMiB) != nullptr);
    const MetaspaceSizes sizes = fixture.metaspace.usage().total;
    CHECK(sizes.committed_bytes <= sizes.reserved_bytes);
    CHECK(sizes.reserved_bytes <= 4 * sizes.committed_bytes);
    fixture.drop(loader);
    fixture.metaspace.unload(fixture);
  }
}

TEST_CASE("the threshold rises at once, and falls slowly to where it began") {
  MetaspaceThreshold threshold(
      FakeFlags({MetaspaceThreshold::options()}, {{"MetaspaceSize", 10 * kMiB}}).options());
  threshold.resize_after_unloading(66 * kMiB);
  std::vector<uint64_t> sizes_mib{threshold.bytes() / kMiB};
  for (int collection = 0; collection < 4; ++collection) {
    threshold.resize_after_unloading(0);
    sizes_mib.push_back(threshold.bytes() / kMiB);
  }
  CHECK(sizes_mib == std::vector<uint64_t>{110, 110, 100, 64, 10});
}

TEST_CASE("metaspace flags that contradict each other are refused") {
  CHECK_THROWS_WITH(MetaspaceFixture({{"MetaspaceSize", 2 * kMiB}, {"MaxMetaspaceSize", kMiB}}),
                    "-XX:MetaspaceSize=2m exceeds -XX:MaxMetaspaceSize=1m");
  CHECK_THROWS_WITH(MetaspaceFixture({{"MinMetaspaceFreeRatio", 80}}),
                    "-XX:MinMetaspaceFreeRatio=80 exceeds -XX:MaxMetaspaceFreeRatio=70");
}

}  // namespace
}  // namespace heapstress::kit
