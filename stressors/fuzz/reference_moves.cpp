// Moves in which something other than a slot is the only path to an object.

#include <algorithm>

#include "stressors/fuzz/fuzzer.hpp"

namespace heapstress {

void Fuzzer::use_root() {
  const uint32_t number = any_number();
  const uint32_t kind = number % HS_ROOT_KIND_COUNT;
  if (random_.one_in(8)) {
    if (random_.one_in(2)) {
      make_small(kObject);
    } else {
      pick_object(kObject);
    }
    mutator_.set_root(kind, number, kObject);
  } else {
    mutator_.get_root(kObject, kind, number);
    if (is_writable(kObject) && make_small(kChild)) mutator_.store(kObject, any_slot(kObject), kChild);
  }
  mutator_.drop(kObject);
  mutator_.drop(kChild);
}

void Fuzzer::make_weak() {
  if (random_.one_in(4)) {
    make_small(kObject);
  } else {
    pick_object(kObject);
  }
  mutator_.set_weak(any_number(), kObject);
  mutator_.drop(kObject);
}

// An object that may have aged in its holder is left with nothing but a weak reference.
void Fuzzer::orphan_weak() {
  pick_holder(kHolder);
  const uint32_t slot = any_slot(kHolder);
  mutator_.load(kObject, kHolder, slot);
  if (mutator_.is_null(kObject)) return;
  mutator_.set_weak(any_number(), kObject);
  mutator_.store(kHolder, slot, kNull);
  mutator_.drop(kObject);
}

void Fuzzer::rescue_weak() {
  mutator_.get_weak(kObject, any_number());
  if (!mutator_.is_null(kObject)) link(kObject);
}

// A chain in which each value is the next key, in either order of numbers. Some values refer to their keys.
void Fuzzer::make_ephemerons() {
  const uint32_t first = any_number();
  const uint32_t stride = random_.one_in(2) ? 1 : kNumbers - 1;
  pick_object(kObject);
  const uint32_t length = 1 + random_.skewed(5);
  for (uint32_t index = 0; index < length && !mutator_.is_null(kObject); ++index) {
    if (random_.one_in(4)) {
      pick_object(kChild);
    } else if (make(kChild, 1, 1) && random_.one_in(2)) {
      mutator_.store(kChild, 0, kObject);
    }
    mutator_.set_ephemeron((first + index * stride) % kNumbers, kObject, kChild);
    mutator_.move(kObject, kChild);
  }
  mutator_.drop(kObject);
  mutator_.drop(kChild);
}

void Fuzzer::rescue_ephemeron() {
  const uint32_t number = any_number();
  mutator_.get_ephemeron(kObject, number);
  if (mutator_.is_null(kObject)) return;
  if (random_.one_in(2)) mutator_.set_ephemeron(number, kNull, kNull);
  link(kObject);
}

void Fuzzer::use_pin() {
  if (pins_ == 0) return;
  const uint32_t number = random_.below(pins_);
  mutator_.get_pinned(kObject, number);
  if (mutator_.is_null(kObject) || random_.one_in(4)) {
    if (random_.one_in(2)) {
      make_small(kObject);
    } else {
      pick_object(kObject);
    }
    mutator_.pin(number, kObject);
  }
  if (is_writable(kObject) && make_small(kChild)) mutator_.store(kObject, any_slot(kObject), kChild);
  mutator_.drop(kObject);
  mutator_.drop(kChild);
}

void Fuzzer::make_finalizable() {
  if (random_.one_in(2)) {
    pick_object(kObject);
  } else if (make(kObject, 1, 1) && make_small(kChild)) {
    mutator_.store(kObject, 0, kChild);
  }
  if (mutator_.owns(kObject)) mutator_.add_finalizer(kObject);
  mutator_.drop(kObject);
  mutator_.drop(kChild);
}

// Seldom, so that objects wait in the queue over several collections.
void Fuzzer::run_finalizers() {
  if (!random_.one_in(8 * controller_.thread_count())) return;
  if (edition_ >= 2 && random_.one_in(2)) {
    mutator_.run_finalizers(kObject, 1 + random_.skewed(7));
  } else {
    mutator_.run_finalizers(kObject);
  }
  // A revived object is owed all that any other is.
  if (edition_ >= 2 && controller_.has(HS_TABLE_WEAK)) mutator_.set_weak(any_number(), kObject);
  link(kObject);
}

void Fuzzer::define_class() {
  pick_object(kObject);
  if (mutator_.owns(kObject) && random_.one_in(4)) mutator_.define_class(kObject, 64 + random_.skewed(4000));
  mutator_.drop(kObject);
}

void Fuzzer::use_blob() {
  const uint32_t number = any_number();
  if (std::count(blobs_in_use_.begin(), blobs_in_use_.end(), number) == 0) {
    blobs_in_use_.push_back(number);
  } else if (!random_.one_in(8)) {
    return mutator_.get_blob_root(any_register(), number, random_.below(kRootsInBlob));
  }
  const auto heaps = mutator_.code_heaps();
  const uint32_t type = heaps.at(random_.below(heaps.size())).blob_type;
  mutator_.allocate_blob(number, type, 64 + random_.skewed(4000));
  make_small(kObject);
  mutator_.set_blob_root(number, random_.below(kRootsInBlob), kObject);
  mutator_.drop(kObject);
}

}  // namespace heapstress
