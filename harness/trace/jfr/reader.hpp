#pragma once

#include <filesystem>
#include <functional>
#include <iosfwd>
#include <optional>
#include <set>
#include <string>

#include "harness/model/event.hpp"
#include "harness/trace/jfr/encoding.hpp"

namespace heapstress::jfr {

using EventHandler = std::function<void(const Event&)>;

// Turns a recording's ticks into time.
struct TickClock {
  uint64_t start_ticks = 0;
  uint64_t start_epoch_ns = 0;
  uint64_t ticks_per_second = 1;

  uint64_t span_ns(uint64_t ticks) const;
  uint64_t epoch_ns(uint64_t ticks) const { return start_epoch_ns + span_ns(ticks - start_ticks); }
};

// Reads any .jfr file, gzipped or not, holding one chunk at a time. Within a chunk, events come in the order
// of their ends. Start times count from the Unix epoch. Threads, classes and methods become their names, null
// text becomes empty, and arrays other than stacks are left out.
class Reader {
 public:
  // Empty `wanted_types` means all.
  explicit Reader(std::set<std::string> wanted_types = {}) : wanted_types_(std::move(wanted_types)) {}

  // Given a later dump of the same recording, a further call passes on only the events that are new.
  // Throws a FileError that names the file and the cause.
  void read(const std::filesystem::path& path, const EventHandler& handle);
  // Throws a FormatError.
  void read(std::istream& in, const EventHandler& handle);

 private:
  TickClock clock_for(const ChunkHeader& header);

  std::set<std::string> wanted_types_;
  std::optional<TickClock> clock_;
  std::optional<ChunkHeader> last_chunk_;
};

}  // namespace heapstress::jfr
