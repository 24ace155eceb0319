// Small, old and large objects with every mix of the features that change an object's path through a
// collector. Some stay reachable, some only through a pin or a code root, and some die just before the
// collection.
#pragma once

#include <string>
#include <vector>

#include "stressors/probes/canaries.hpp"

namespace heapstress::probes {

// One thread's. Use them in the order of the functions below, again and again. They take r0 to r3, and r7.
class FeaturedObjects {
 public:
  FeaturedObjects(Mutator& mutator, Controller& controller);

  // All threads call it together, since it collects.
  void make_old_and_large();
  void make_small();
  // Gives features to the objects that have none yet, and lets go of some of those.
  void give_features();
  // Frees and overwrites what the collector has lost, and checks the heap.
  void inspect();
  void release();

  // Each is "FEATURE/KIND": all that this plugin allows, and those that exist now.
  std::vector<std::string> possible_combinations() const;
  const std::vector<std::string>& present_combinations() const { return present_; }
  // The distance between the lowest and highest address seen so far, or from the heap's start if it is known.
  uint64_t address_span_bytes() const {
    return highest_address_ - std::min(highest_address_, lowest_address_);
  }

 private:
  enum class Feature { kPin, kHash, kWeak, kEphemeron, kFinalizer, kCodeRoot };
  enum class Kind { kSmall, kOld, kLarge };

  static std::string name_of(Feature feature, Kind kind);
  void make(Kind kind, uint32_t count);
  Kind kind_of_object(Kind intended) const;
  void give_features_to(uint32_t number);
  bool give(Feature feature, uint32_t number);
  void note_address();

  Mutator& mutator_;
  Controller& controller_;
  Random& random_;
  std::vector<Feature> features_;     // that the plugin offers
  std::vector<Kind> intended_kinds_;  // by the objects' numbers
  uint32_t featured_count_ = 0;
  uint32_t pins_ = 0;
  std::vector<std::string> present_;
  uint64_t lowest_address_, highest_address_ = 0;
  bool has_pins_ = true;
};

}  // namespace heapstress::probes
