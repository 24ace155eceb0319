#include "stressors/probes/featured_objects.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "stressors/probes/root_kinds.hpp"

namespace heapstress::probes {
namespace {

constexpr Reg kTable = r0, kObject = r1, kChild = r2, kGarbage = r3, kLargeGarbage = r7;
constexpr uint32_t kSmallCount = 24, kOldCount = 24, kLargeCount = 3;
constexpr uint32_t kObjectCount = kSmallCount + kOldCount + kLargeCount;
constexpr uint32_t kChildSlot = 0, kLinkSlot = 1, kLeastSlots = 2;

}  // namespace

FeaturedObjects::FeaturedObjects(Mutator& mutator, Controller& controller)
    : mutator_(mutator),
      controller_(controller),
      random_(controller.random()),
      lowest_address_(controller.heap().start != 0 ? controller.heap().start : UINT64_MAX) {
  const auto offer = [&](Feature feature, const char* capability) {
    if (controller.has(capability)) features_.push_back(feature);
  };
  offer(Feature::kPin, HS_TABLE_PIN);
  offer(Feature::kHash, HS_TABLE_HASH);
  offer(Feature::kWeak, HS_TABLE_WEAK);
  offer(Feature::kEphemeron, HS_TABLE_EPHEMERON);
  offer(Feature::kFinalizer, HS_TABLE_FINALIZER);
  if (!controller.has(HS_TABLE_HANDLES)) offer(Feature::kCodeRoot, HS_TABLE_CODE_CACHE);
  mutator_.allocate(kTable, kObjectCount);
}

std::string FeaturedObjects::name_of(Feature feature, Kind kind) {
  constexpr const char* kFeatureNames[] = {"pin", "hash", "weak", "ephemeron", "finalizer", "code-root"};
  constexpr const char* kKindNames[] = {"small", "old", "large"};
  return fmt::format("{}/{}", kFeatureNames[static_cast<int>(feature)], kKindNames[static_cast<int>(kind)]);
}

std::vector<std::string> FeaturedObjects::possible_combinations() const {
  std::vector<std::string> names;
  for (const Feature feature : features_) {
    for (const Kind kind : {Kind::kSmall, Kind::kOld, Kind::kLarge}) names.push_back(name_of(feature, kind));
  }
  return names;
}

// Each object follows a dead one of its size, so that compaction has a reason to move it.
void FeaturedObjects::make(Kind kind, uint32_t count) {
  const uint32_t large_words = large_array_slots(controller_);
  for (uint32_t made = 0; made < count; ++made) {
    const uint32_t words = kind == Kind::kLarge ? large_words + random_.skewed(large_words / 4)
                                                : random_.skewed(std::min(200U, large_words / 32));
    const uint32_t slots = random_.one_in(2) ? words : 0;
    if (made == 0 || kind != Kind::kLarge) {
      mutator_.allocate(kObject, 1, words);
      mutator_.store(kObject, 0, kGarbage);
      mutator_.move(kGarbage, kObject);
    }
    mutator_.allocate(kObject, kLeastSlots + slots, words - slots);
    mutator_.store(kTable, intended_kinds_.size(), kObject);
    intended_kinds_.push_back(kind);
  }
}

void FeaturedObjects::make_old_and_large() {
  // One pin may keep all its neighbours from moving, so some rounds have none.
  has_pins_ = random_.one_in(2);
  make(Kind::kLarge, kLargeCount);
  // It stays for longer, or small objects would fill the gap that it leaves.
  mutator_.move(kLargeGarbage, kGarbage);
  mutator_.drop(kGarbage);
  make(Kind::kOld, kOldCount);
  run_on_first_thread(controller_, [&] {
    if (controller_.has("generational") && !random_.one_in(4)) return promote(mutator_, kObject);
    mutator_.collect(Collection::kFull);
  });
  mutator_.drop(kObject);
  mutator_.drop(kGarbage);
}

void FeaturedObjects::make_small() {
  make(Kind::kSmall, kSmallCount);
  mutator_.drop(kObject);
  mutator_.drop(kLargeGarbage);
  mutator_.drop(kGarbage);
}

// The collector's word counts where it gives one.
FeaturedObjects::Kind FeaturedObjects::kind_of_object(Kind intended) const {
  const uint64_t threshold_bytes = controller_.heap().large_object_bytes;
  const uint64_t bytes = object_bytes(mutator_.slot_count(kObject), mutator_.payload_words(kObject));
  const uint32_t space = mutator_.space(kObject);
  if (space == HS_SPACE_LARGE || (threshold_bytes != 0 && bytes >= threshold_bytes)) return Kind::kLarge;
  if (intended == Kind::kLarge && threshold_bytes == 0) return Kind::kLarge;
  if (space == HS_SPACE_UNKNOWN) return intended == Kind::kSmall ? Kind::kSmall : Kind::kOld;
  return space == HS_SPACE_YOUNG ? Kind::kSmall : Kind::kOld;
}

void FeaturedObjects::give_features() {
  for (; featured_count_ < intended_kinds_.size(); ++featured_count_) give_features_to(featured_count_);
  mutator_.drop(kObject);
  mutator_.drop(kChild);
}

// Every object is the only path to a young canary, and a few refer to an object of another kind.
void FeaturedObjects::give_features_to(uint32_t number) {
  mutator_.load(kObject, kTable, number);
  allocate_canary(mutator_, kChild);
  mutator_.store(kObject, random_.one_in(2) ? kChildSlot : mutator_.slot_count(kObject) - 1, kChild);
  mutator_.load(kChild, kTable, random_.below(intended_kinds_.size()));
  if (random_.one_in(4)) mutator_.store(kObject, kLinkSlot, kChild);
  note_address();

  const Kind kind = kind_of_object(intended_kinds_[number]);
  for (const Feature feature : features_) {
    // Pins are few, and each kind must get its turn.
    const uint32_t one_in = kind == Kind::kLarge ? 2 : feature == Feature::kPin ? kSmallCount / 2 : 3;
    if (random_.one_in(one_in) && give(feature, number)) present_.push_back(name_of(feature, kind));
  }
  if (random_.one_in(2)) mutator_.store(kTable, number, kNull);
}

bool FeaturedObjects::give(Feature feature, uint32_t number) {
  switch (feature) {
    case Feature::kPin:
      return has_pins_ && pins_ < affordable_pins(controller_) && mutator_.pin(pins_++, kObject);
    case Feature::kHash:
      mutator_.identity_hash(kObject);
      return true;
    case Feature::kWeak:
      mutator_.set_weak(number, kObject);
      return true;
    case Feature::kEphemeron:
      allocate_canary(mutator_, kChild);
      random_.one_in(2) ? mutator_.set_ephemeron(number, kObject, kChild)
                        : mutator_.set_ephemeron(number, random_.one_in(2) ? kTable : kChild, kObject);
      return true;
    case Feature::kFinalizer:
      mutator_.add_finalizer(kObject);
      return true;
    case Feature::kCodeRoot:
      if (!mutator_.allocate_blob(number, mutator_.code_heaps().at(0).blob_type, 64)) return false;
      mutator_.set_blob_root(number, number % kRootsInBlob, kObject);
      mutator_.get_blob_root(kChild, number, number % kRootsInBlob);
      return !mutator_.is_null(kChild);
  }
  return false;
}

void FeaturedObjects::note_address() {
  const std::optional<uint64_t> address = mutator_.address(kObject);
  if (!address) return;
  lowest_address_ = std::min(lowest_address_, *address);
  highest_address_ = std::max(highest_address_, *address);
}

// What a rare path leaves behind may harm only the collection after it, and a check in between can heal that.
void FeaturedObjects::inspect() {
  if (random_.one_in(2)) mutator_.check();
  for (uint32_t number = 0; number < intended_kinds_.size(); ++number) {
    mutator_.load(kObject, kTable, number);
    note_address();
    if (mutator_.is_null(kObject) || !random_.one_in(4)) continue;
    allocate_canary(mutator_, kChild);
    mutator_.store(kObject, kLinkSlot, kChild);
  }
  mutator_.drop(kObject);
  mutator_.drop(kChild);
  if (!random_.one_in(3) || !run_cycle(mutator_, controller_)) collect_young(mutator_);
  overwrite_freed_canaries(mutator_, controller_, 32 * kKiB);
  if (controller_.has(HS_TABLE_FINALIZER)) mutator_.run_finalizers(kNull);
  mutator_.check();
}

// Weak references and finalizers stay, so that settling shows whether the objects are gone.
void FeaturedObjects::release() {
  const bool has_blobs = std::ranges::count(features_, Feature::kCodeRoot) != 0;
  for (uint32_t number = 0; number < intended_kinds_.size(); ++number) {
    mutator_.store(kTable, number, kNull);
    if (has_blobs) mutator_.free_blob(number);
    if (controller_.has(HS_TABLE_EPHEMERON)) mutator_.set_ephemeron(number, kNull, kNull);
  }
  for (; pins_ > 0; --pins_) mutator_.pin(pins_ - 1, kNull);
  intended_kinds_.clear();
  present_.clear();
  featured_count_ = 0;
  run_on_first_thread(controller_, [&] { mutator_.settle(); });
}

}  // namespace heapstress::probes
