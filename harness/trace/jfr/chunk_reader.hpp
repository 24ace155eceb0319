#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>

#include "harness/model/event.hpp"
#include "harness/trace/jfr/metadata_reader.hpp"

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

// Decodes one chunk, which must outlive it. Every call may throw a FormatError.
class ChunkReader {
 public:
  ChunkReader(std::string_view chunk, const ChunkHeader& header, const TickClock& clock);

  // The events from `first_offset` on, in the order of their ends. Empty `wanted_types` means all.
  void read_events(uint64_t first_offset, const std::set<std::string>& wanted_types,
                   const EventHandler& handle);

 private:
  // A value that has not been decoded: its class, and the bytes from its start on. No class means null.
  struct Value {
    const DeclaredClass* type = nullptr;
    Decoder in{{}};
  };

  void index_pools(uint64_t last_checkpoint_offset);
  void spend(uint64_t work);
  void skip_value(const DeclaredClass& type, Decoder& in, int depth);
  void skip_field(const DeclaredField& field, Decoder& in, int depth);
  Value look_up(const DeclaredClass& type, uint64_t key) const;
  Value take(const DeclaredField& field, Decoder& in, int depth);
  Value member(Value object, std::string_view name, int depth);

  std::string text_of(Value value, int depth);
  std::string function_of(const Value& method, int depth);
  uint64_t number_of(Value value, const DeclaredField& field) const;
  std::shared_ptr<const Stack> stack_of(const Value& trace);
  Frame frame_of(const Value& frame);
  void add_field(const std::string& name, const DeclaredField& field, Value value, Event& event, int depth);
  uint64_t end_ticks(const DeclaredClass& type, Decoder in);
  Event decode_event(const DeclaredClass& type, Decoder in);
  void compare_clocks(const EventHandler& handle) const;

  const std::string_view chunk_;
  const ChunkHeader header_;
  const TickClock clock_;
  uint64_t last_ticks_ = 0;  // of any record
  DeclaredClasses classes_;
  std::map<std::pair<uint64_t, uint64_t>, std::string_view> constants_;   // by class and key
  std::unordered_map<const char*, std::shared_ptr<const Stack>> stacks_;  // by their place in the chunk
  uint64_t work_ = 0;
  uint64_t work_limit_ = 0;
  uint64_t cached_stack_work_ = 0;
};

}  // namespace heapstress::jfr
