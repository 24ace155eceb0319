// Loaders and their classes, created and dropped. As in a JVM, a loader holds its classes, a class its
// loader, and an instance its class. Some loaders are kept for a while, half of those by nothing but an
// instance.

#include "stressors/support.hpp"

namespace heapstress {
namespace {

constexpr Reg kKeptTypes = r0, kLoader = r1, kClass = r2, kInstance = r3;

// False if metaspace is full.
bool define_classes(Mutator& mutator, Random& random, uint32_t classes) {
  constexpr uint32_t kSmallestClassBytes = 600, kClassBytesSpread = 16 * kKiB;
  mutator.allocate(kLoader, classes);
  for (uint32_t index = 0; index < classes; ++index) {
    if (!mutator.define_class(kLoader, kSmallestClassBytes + random.skewed(kClassBytesSpread))) return false;
    mutator.allocate(kClass, 1, 4);
    mutator.store(kClass, 0, kLoader);
    mutator.store(kLoader, index, kClass);
  }
  return true;
}

// A loader that is kept by an instance goes on to define classes, which shows that its arena is still there.
void reuse_kept_loader(Mutator& mutator, uint32_t slot) {
  mutator.load(kInstance, kKeptTypes, slot);
  mutator.load(kClass, kInstance, 0);
  mutator.load(kLoader, kClass, 0);
  mutator.define_class(kLoader, 256);
}

void load_and_drop_classes(Mutator& mutator, Controller& controller) {
  constexpr uint32_t kLoadersInIteration = 16;
  Random& random = controller.random();
  const uint32_t kept =
      std::max<uint64_t>(1, controller.option("kept-loaders") / 2 / controller.thread_count());
  mutator.allocate(kKeptTypes, kept);
  while (controller.next_iteration()) {
    for (uint32_t count = 0; count < kLoadersInIteration; ++count) {
      const uint32_t classes = random.between(1, controller.option("classes"));
      bool defined = false;
      mutator.in_frame("define_classes", [&] { defined = define_classes(mutator, random, classes); });
      controller.add(defined ? "classes_defined" : "metaspace_exhaustions", defined ? classes : 1);
      if (defined && count == 0) {
        mutator.allocate(kInstance, 1, 2);
        mutator.store(kInstance, 0, kClass);
        mutator.store(kKeptTypes, random.below(kept), kInstance);
        controller.add("loaders_kept_by_instance");
      } else if (count == 1) {
        mutator.set_root(HS_ROOT_LOADER_GRAPH, random.below(kept), kLoader);
      }
    }
    reuse_kept_loader(mutator, random.below(kept));
    controller.add("loaders_created", kLoadersInIteration);
  }
}

void prove_metaspace(Proof& proof) {
  proof.require("loaders_kept_by_instance");
  proof.require_cause({"Metadata GC Threshold"});
  proof.require("loaders_unloaded");
}

const Registration kMetaspace({
    .name = "metaspace",
    .summary = "loaders and classes created and dropped, some kept alive only by an instance",
    .needs = {HS_TABLE_METASPACE},
    .options = {{"classes", 12, "most classes in a loader", 1, 4096},
                {"kept-loaders", 128, "loaders that are alive at a time", 1, 65536}},
    // A large eden leaves the collections to the metaspace threshold.
    .flags =
        [](uint64_t heap_bytes, uint64_t) {
          return std::vector<std::string>{young_flag(heap_bytes, 2), "-XX:MetaspaceSize=12m",
                                          "-XX:MaxMetaspaceSize=64m"};
        },
    .trigger = {{"define_classes", "load_and_drop_classes"}},
    .run =
        [](Mutator& mutator, Controller& controller) {
          mutator.in_frame("load_and_drop_classes", [&] { load_and_drop_classes(mutator, controller); });
        },
    .prove = prove_metaspace,
});

}  // namespace
}  // namespace heapstress
