// A plugin that loads a sound one and stands between it and the harness. It copies every table that passes in
// either direction, and one fault then replaces a function in the copies.
#pragma once

#include <heapstress/tables.h>

#include <span>
#include <string_view>

namespace heapstress::faulty {

struct Tables {
  hs_plugin core;
  hs_weak_table weak;
  hs_ephemeron_table ephemeron;
  hs_finalizer_table finalizer;
  hs_metaspace_table metaspace;
  hs_pin_table pin;
  hs_bulk_table bulk;
  hs_atomic_table atomic;
  hs_hash_table hash;
};

inline Tables sound;    // the wrapped plugin's
inline Tables offered;  // to the harness

inline hs_host real_host;
inline hs_host shown_host;  // to the wrapped plugin; only `roots` and `emit` may be replaced

// For a fault in a function that the harness would otherwise run inline.
inline bool hides_fast_paths = false;

struct Fault {
  std::string_view name;    // as in faults.json
  std::string_view plugin;  // the sound one
  void (*inject)();
};

std::span<const Fault> heap_faults();
std::span<const Fault> corner_faults();
std::span<const Fault> root_faults();
std::span<const Fault> event_faults();

}  // namespace heapstress::faulty
