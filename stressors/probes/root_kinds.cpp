#include "stressors/probes/root_kinds.hpp"

#include <algorithm>

namespace heapstress::probes {
namespace {

constexpr Reg kLiveKey{32}, kDoomedKey{33};
constexpr uint32_t kRootRegisters = 64, kMostPins = 8, kMostBlobs = 64, kMostLargeHolders = 2;

// Counted down from the last one.
constexpr Reg register_of(uint32_t number) { return Reg(kNullRegister - 1 - number); }

}  // namespace

// A pin can hold a whole region back.
uint32_t affordable_pins(const Controller& controller) {
  const uint64_t region_bytes = std::max<uint64_t>(1, controller.heap().region_bytes);
  return std::min<uint64_t>(kMostPins, controller.live_share_bytes() / 2 / region_bytes);
}

NumberedRoots::NumberedRoots(Mutator& mutator, const Controller& controller)
    : mutator_(mutator), large_slots_(large_array_slots(controller)), pins_(affordable_pins(controller)) {
  if (controller.has(HS_TABLE_PIN)) usual_.insert(usual_.end(), {RootKind::kPin, RootKind::kNestedPin});
  if (controller.has(HS_TABLE_CODE_CACHE) && !controller.has(HS_TABLE_HANDLES))
    usual_.push_back(RootKind::kBlob);
  if (controller.has(HS_TABLE_EPHEMERON)) usual_.push_back(RootKind::kEphemeron);
  mutator_.allocate(kLiveKey, 0);
}

RootKind NumberedRoots::put(RootKind kind, uint32_t number, Reg object) {
  if (!try_put(kind, number, object)) {
    kind = RootKind::kNewHolder;
    try_put(kind, number, object);
  }
  mutator_.drop(object);
  return kind;
}

bool NumberedRoots::try_put(RootKind kind, uint32_t number, Reg object) {
  switch (kind) {
    case RootKind::kRoot:
      mutator_.set_root(number % HS_ROOT_KIND_COUNT, number, object);
      return true;
    case RootKind::kRegister:
      if (number >= kRootRegisters) return false;
      mutator_.move(register_of(number), object);
      return true;
    case RootKind::kNewHolder:
      return put_in_holder(1, number, object);
    case RootKind::kLargeHolder:
      return number < kMostLargeHolders && put_in_holder(large_slots_, number, object);
    case RootKind::kPin:
      return number < pins_ && mutator_.pin(number, object);
    case RootKind::kNestedPin:
      if (number >= pins_ || !mutator_.pin(number, object)) return false;
      mutator_.pin(kMostPins, object);
      mutator_.pin(kMostPins, kNull);
      return true;
    case RootKind::kBlob:
      if (number >= kMostBlobs || !mutator_.allocate_blob(number, mutator_.code_heaps().at(0).blob_type, 64))
        return false;
      mutator_.set_blob_root(number, number % kRootsInBlob, object);
      mutator_.get_blob_root(kScratch, number, number % kRootsInBlob);
      if (mutator_.is_null(kScratch)) return false;  // its blobs hold no roots
      mutator_.drop(kScratch);
      return true;
    case RootKind::kEphemeron:
    case RootKind::kDoomedEphemeron:
      if (number >= kFirstFreeReference) return false;
      mutator_.set_ephemeron(number, kind == RootKind::kEphemeron ? kLiveKey : kDoomedKey, object);
      return true;
    case RootKind::kWeak:
      if (number >= kFirstFreeReference) return false;
      mutator_.set_weak(number, object);
      return true;
  }
  return false;
}

bool NumberedRoots::put_in_holder(uint32_t slots, uint32_t number, Reg object) {
  mutator_.allocate(kScratch, slots);
  mutator_.store(kScratch, slots - 1, object);
  mutator_.set_root(HS_ROOT_THREAD, number, kScratch);
  mutator_.drop(kScratch);
  return true;
}

void NumberedRoots::take(RootKind kind, uint32_t number, Reg to) {
  switch (kind) {
    case RootKind::kRoot:
      mutator_.get_root(to, number % HS_ROOT_KIND_COUNT, number);
      return mutator_.set_root(number % HS_ROOT_KIND_COUNT, number, kNull);
    case RootKind::kRegister:
      mutator_.move(to, register_of(number));
      return mutator_.drop(register_of(number));
    case RootKind::kNewHolder:
    case RootKind::kLargeHolder:
      // The holder dies with its slot still set, so no barrier sees the object leave.
      mutator_.get_root(to, HS_ROOT_THREAD, number);
      mutator_.load(to, to, mutator_.slot_count(to) - 1);
      return mutator_.set_root(HS_ROOT_THREAD, number, kNull);
    case RootKind::kPin:
    case RootKind::kNestedPin:
      mutator_.get_pinned(to, number);
      mutator_.pin(number, kNull);
      return;
    case RootKind::kBlob:
      mutator_.get_blob_root(to, number, number % kRootsInBlob);
      if (number % 3 == 0) return mutator_.set_blob_root(number, number % kRootsInBlob, kNull);
      return mutator_.free_blob(number);
    case RootKind::kEphemeron:
      mutator_.get_ephemeron(to, number);
      return mutator_.set_ephemeron(number, kNull, kNull);
    case RootKind::kWeak:
      return mutator_.get_weak(to, number);
    case RootKind::kDoomedEphemeron:
      return mutator_.get_ephemeron(to, number);
  }
}

void NumberedRoots::make_doomed_key() { mutator_.allocate(kDoomedKey, 0); }
void NumberedRoots::drop_doomed_key() { mutator_.drop(kDoomedKey); }

}  // namespace heapstress::probes
