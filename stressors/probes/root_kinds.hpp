#pragma once

#include "stressors/probes/canaries.hpp"

namespace heapstress::probes {

// The ways to keep an object alive, other than a slot of a long-lived one.
enum class RootKind {
  kRoot,  // of a kind that follows from the number
  kRegister,
  kNewHolder,
  kLargeHolder,  // in its last slot
  kPin,
  kNestedPin,  // pinned twice, and unpinned once
  kBlob,
  kEphemeron,  // as the value of a live key
  // These two may lose the object.
  kWeak,
  kDoomedEphemeron,  // as the value of the doomed key
};

// How many objects this thread may keep pinned.
uint32_t affordable_pins(const Controller& controller);

// One thread's numbered roots. They use weak references and ephemerons below kFirstFreeReference.
class NumberedRoots {
 public:
  static constexpr uint32_t kFirstFreeReference = kReferenceCount / 2;

  NumberedRoots(Mutator& mutator, const Controller& controller);

  // Those that the plugin offers, without kLargeHolder and those that may lose the object.
  const std::vector<RootKind>& usual() const { return usual_; }

  // Makes the root the only path to `object`, and drops the register. Returns the kind that was used, which
  // is kNewHolder if `number` is too high for the one asked for, or if the plugin refuses.
  RootKind put(RootKind kind, uint32_t number, Reg object);
  // Fetches the object, and clears the root if it is a strong one.
  void take(RootKind kind, uint32_t number, Reg to);

  // Two steps, so that the key can grow old in between.
  void make_doomed_key();
  void drop_doomed_key();

 private:
  bool try_put(RootKind kind, uint32_t number, Reg object);
  bool put_in_holder(uint32_t slots, uint32_t number, Reg object);

  Mutator& mutator_;
  const uint32_t large_slots_;
  const uint32_t pins_;
  std::vector<RootKind> usual_ = {RootKind::kRoot, RootKind::kRegister, RootKind::kNewHolder};
};

}  // namespace heapstress::probes
