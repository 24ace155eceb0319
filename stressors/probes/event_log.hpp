#pragma once

#include <vector>

#include "harness/trace/event_stream.hpp"
#include "stressors/support.hpp"

namespace heapstress::probes {

// The events of a stretch of a workload, to be held against what the workload knows to have happened. It is
// empty for a plugin without events, and for a virtual machine, whose recording takes a second to read.
class EventLog {
 public:
  explicit EventLog(Controller& controller);
  EventLog(const EventLog&) = delete;
  EventLog& operator=(const EventLog&) = delete;
  ~EventLog();

  // Ends the stretch, and fails the case if the plugin denies a type that it has sent. The functions below
  // come after it.
  void finish();

  // The last of that type, and with that text in that field if one is given. Null if there is none.
  const Event* last(std::string_view type, const char* field = nullptr, std::string_view text = {}) const;

  // Each fails the case, with `occasion` as the reason why the event or the figure was due. Only a collector
  // that claims to be one of HotSpot's is held to HotSpot's events, and only to the types that it says it
  // has.
  void demand(std::initializer_list<const char*> types, std::string_view occasion) const;
  // Of the sum over all such events, if there are any.
  void demand_sum(const char* type, const char* field, uint64_t least, uint64_t most,
                  std::string_view occasion, std::string_view kind_of_reference = {}) const;

 private:
  Controller& controller_;
  std::vector<Event> events_;
  std::optional<uint64_t> subscription_;
  const bool is_judged_;
};

bool claims_hotspot_family(const Controller& controller);

}  // namespace heapstress::probes
