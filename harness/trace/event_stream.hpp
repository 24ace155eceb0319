#pragma once

#include <heapstress/host.h>

#include <filesystem>
#include <functional>
#include <memory>
#include <set>
#include <string>

#include "harness/model/event.hpp"

namespace heapstress {

struct EventQueueLimits {
  uint32_t capacity_words = 1 << 21;      // 16 MiB, or about 100,000 events
  uint64_t max_wait_ns = 10'000'000'000;  // for room in a full queue, before events are dropped
};

// Carries a plugin's events to subscribers and to a .jfr file, in bounded memory.
class EventStream {
 public:
  using Subscriber = std::function<void(const Event&)>;

  // An empty path writes no file. Only `wanted_types` pass, or all if that is empty.
  EventStream(const std::filesystem::path& jfr_file, std::set<std::string> wanted_types,
              const EventQueueLimits& limits = {});
  ~EventStream();

  // Names the calling thread in its events, and for the system.
  static void name_thread(const std::string& name);

  bool wants(const char* type) const;
  // Takes no lock and allocates nothing.
  void emit(const hs_event& event) noexcept;
  // Passes on the events of a plugin's own recording that an earlier call has not passed on.
  void import_recording(const std::filesystem::path& jfr_file);

  // Subscribers run one at a time, on the stream's own thread or inside flush, and must neither throw nor
  // call the stream.
  uint64_t subscribe(Subscriber subscriber);
  void unsubscribe(uint64_t subscription);

  // Until this or a flush, events wait in the queue, so that the first subscribers miss none.
  void start();
  // Returns once every event emitted before the call has reached the subscribers and the file.
  void flush();
  // Flushes, and finishes the file. Throws FileError if it could not be written.
  void close();

  uint64_t dropped_events() const;

 private:
  struct Pump;
  std::unique_ptr<Pump> pump_;
};

}  // namespace heapstress
