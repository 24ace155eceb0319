// Reads a recording chunk by chunk, and decodes each by the types that its own metadata declares.
//
// Constants are only indexed, and are decoded when an event refers to them. Since constants refer to each
// other, a few bytes can stand for a huge or endless value. Depth is therefore limited, and so is work,
// counted in values visited and bytes produced: for one event, and for the chunk in proportion to its size.

#include "harness/trace/jfr/reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <istream>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>

#include "harness/base/errors.hpp"
#include "harness/base/units.hpp"
#include "harness/model/event.hpp"
#include "harness/trace/event_types.hpp"
#include "harness/trace/jfr/metadata.hpp"
#include "harness/trace/unpacked_file.hpp"

namespace heapstress::jfr {
namespace {

using namespace std::string_view_literals;

constexpr int kMaxValueDepth = 32;
constexpr uint64_t kMaxEventWork = 64 * kMiB;
constexpr uint64_t kMaxWorkPerChunkByte = 1024;
constexpr uint64_t kMaxCachedStackWork = 128 * kMiB;
// Each takes far more memory in an index than it need take in the file.
constexpr size_t kMaxChunkConstants = 4'000'000;
constexpr size_t kMaxChunkEvents = 32'000'000;

void check_depth(int depth) {
  if (depth > kMaxValueDepth)
    throw FormatError(fmt::format("a value is nested over {} deep", kMaxValueDepth));
}

void check_count(size_t count, size_t limit, const char* things) {
  if (count > limit) throw FormatError(fmt::format("a chunk has over {} {}", limit, things));
}

bool is_integer(Storage storage) { return storage <= Storage::kLong; }

std::string with_dots(std::string class_name) {
  std::ranges::replace(class_name, '/', '.');
  return class_name;
}

// Decodes one chunk, which must outlive it. Every call may throw a FormatError.
class ChunkReader {
 public:
  ChunkReader(std::string_view chunk, const ChunkHeader& header, const TickClock& clock)
      : chunk_(chunk), header_(header), clock_(clock), work_limit_(kMaxWorkPerChunkByte * chunk.size()) {
    const Record metadata = record_at(chunk, header.metadata_offset);
    if (metadata.type != kMetadataRecord) throw FormatError("the header does not point at the metadata");
    last_ticks_ = Decoder(metadata.body).varint();
    classes_ = decode_metadata(metadata.body);
    index_pools(header.last_checkpoint_offset);
  }

  // The events from `first_offset` on, in the order of their ends. Empty `wanted_types` means all.
  void read_events(uint64_t first_offset, const std::set<std::string>& wanted_types,
                   const EventHandler& handle) {
    std::vector<std::pair<uint64_t, uint64_t>> ends_and_offsets;
    for (uint64_t offset = first_offset; offset < chunk_.size();) {
      const Record record = record_at(chunk_, offset);
      const auto type = record.type > kCheckpointRecord ? classes_.find(record.type) : classes_.end();
      if (type != classes_.end() && type->second.is_event &&
          (wanted_types.empty() || wanted_types.contains(type->second.name))) {
        ends_and_offsets.emplace_back(end_ticks(type->second, record.body), offset);
        check_count(ends_and_offsets.size(), kMaxChunkEvents, "events");
      }
      offset += record.size;
    }
    std::ranges::sort(ends_and_offsets);
    if (!ends_and_offsets.empty()) last_ticks_ = std::max(last_ticks_, ends_and_offsets.back().first);
    if (wanted_types.empty()) compare_clocks(handle);

    const uint64_t chunk_work_limit = work_limit_;
    for (const auto& [end, offset] : ends_and_offsets) {
      const Record record = record_at(chunk_, offset);
      work_limit_ = std::min(chunk_work_limit, work_ + kMaxEventWork);
      handle(decode_event(classes_.at(record.type), record.body));
    }
  }

 private:
  // A value that has not been decoded: its class, and the bytes from its start on. No class means null.
  struct Value {
    const DeclaredClass* type = nullptr;
    Decoder in{{}};
  };

  void index_pools(uint64_t last_checkpoint_offset) {
    for (uint64_t offset = last_checkpoint_offset; offset != 0;) {
      auto [size, record_type, in] = record_at(chunk_, offset);
      if (record_type != kCheckpointRecord) throw FormatError("the chain of constant pools is broken");
      spend(size);
      last_ticks_ = std::max(last_ticks_, in.varint());
      in.varint();  // duration
      const uint64_t delta = in.varint();
      in.byte();  // flags
      for (uint64_t pools = in.count(); pools > 0; --pools) {
        const auto type = classes_.find(in.varint());
        if (type == classes_.end()) throw FormatError("a constant pool has an undeclared class");
        for (uint64_t entries = in.count(); entries > 0; --entries) {
          const uint64_t key = in.varint();
          constants_.try_emplace({type->first, key}, in.rest());
          check_count(constants_.size(), kMaxChunkConstants, "constants");
          skip_value(type->second, in, 0);
        }
      }
      if (delta == 0) break;
      if (offset + delta >= offset) throw FormatError("the chain of constant pools does not lead backwards");
      offset += delta;
    }
  }

  void spend(uint64_t work) {
    work_ += work;
    if (work_ > work_limit_) throw FormatError("its values expand to far more than a recording's do");
  }

  void skip_value(const DeclaredClass& type, Decoder& in, int depth) {
    check_depth(depth);
    if (type.storage == Storage::kFields) {
      for (const DeclaredField& field : type.fields) skip_field(field, in, depth + 1);
    } else if (type.storage == Storage::kString) {
      const uint8_t tag = in.byte();
      const size_t bytes_before = in.rest().size();
      if (tag == kPooled) in.varint();
      if (tag != kPooled) in.string_after(tag);
      spend(bytes_before - in.rest().size());
    } else if (type.storage == Storage::kByte) {
      in.byte();
    } else if (is_integer(type.storage)) {
      in.varint();
    } else {
      in.take(type.storage == Storage::kFloat ? sizeof(float) : sizeof(double));
    }
  }

  void skip_field(const DeclaredField& field, Decoder& in, int depth) {
    for (uint64_t left = field.is_array ? in.count() : 1; left > 0; --left) take(field, in, depth);
  }

  Value look_up(const DeclaredClass& type, uint64_t key) const {
    const auto found = constants_.find({type.id, key});
    return found == constants_.end() ? Value{} : Value{&type, Decoder(found->second)};
  }

  // Passes over one value of the field, and says where that value is.
  Value take(const DeclaredField& field, Decoder& in, int depth) {
    spend(8);
    if (field.is_pooled) return look_up(*field.type, in.varint());
    const Value value{field.type, in};
    skip_value(*field.type, in, depth);
    return value;
  }

  Value member(Value object, std::string_view name, int depth) {
    if (object.type == nullptr || object.type->storage != Storage::kFields) return {};
    for (const DeclaredField& field : object.type->fields) {
      if (field.name == name && !field.is_array) return take(field, object.in, depth + 1);
      skip_field(field, object.in, depth + 1);
    }
    return {};
  }

  // A string, or the name of a thread, class, method or other named thing.
  std::string text_of(Value value, int depth) {
    check_depth(depth);
    if (value.type == nullptr) return {};
    const DeclaredClass& type = *value.type;
    if (type.storage == Storage::kString) {
      const uint8_t tag = value.in.byte();
      if (tag == kPooled) return text_of(look_up(type, value.in.varint()), depth + 1);
      std::string text = value.in.string_after(tag);
      spend(text.size());
      return text;
    }
    const auto text_of_member = [&](std::string_view name) {
      return text_of(member(value, name, depth), depth + 1);
    };
    const auto either = [&](std::string_view first, std::string_view second) {
      const std::string text = text_of_member(first);
      return text.empty() ? text_of_member(second) : text;
    };
    if (type.is_simple && type.fields.size() == 1) return text_of_member(type.fields[0].name);
    if (type.name == "java.lang.Thread"sv) return either("javaName", "osName");
    if (type.name == "jdk.types.ClassLoader"sv) return either("name", "type");
    if (type.name == "java.lang.Class"sv) return with_dots(text_of_member("name"));
    if (type.name == "jdk.types.Method"sv) return function_of(value, depth + 1);
    return text_of_member("name");
  }

  std::string function_of(const Value& method, int depth) {
    std::string native_name = text_of(member(method, "qualifiedName", depth), depth);
    if (!native_name.empty()) return native_name;
    return text_of(member(method, "type", depth), depth) + "." +
           text_of(member(method, "name", depth), depth);
  }

  // A negative number keeps its 64-bit pattern.
  uint64_t number_of(Value value, const DeclaredField& field) const {
    if (value.type == nullptr || !is_integer(value.type->storage)) return 0;
    const Storage storage = value.type->storage;
    const int unused_bits = 64 - (8 << static_cast<int>(storage));
    const uint64_t high = (storage == Storage::kByte ? value.in.byte() : value.in.varint()) << unused_bits;
    const uint64_t number =
        field.is_unsigned ? high >> unused_bits : static_cast<int64_t>(high) >> unused_bits;

    const bool is_endless = number == kNoTimespan - 1;
    if (number == kNoTimespan || is_endless) return number;
    if (field.is_in_ticks) return clock_.span_ns(number);
    return field.unit_ns != 0 ? number * field.unit_ns : number;
  }

  std::shared_ptr<const Stack> stack_of(const Value& trace) {
    if (trace.type == nullptr) return nullptr;
    if (cached_stack_work_ > kMaxCachedStackWork) {
      stacks_.clear();
      cached_stack_work_ = 0;
    }
    std::shared_ptr<const Stack>& cached = stacks_[trace.in.rest().data()];
    if (cached) return cached;

    const uint64_t work_before = work_;
    Stack stack;
    Decoder in = trace.in;
    for (const DeclaredField& field : trace.type->fields) {
      if (field.name != "frames"sv || !field.is_array) {
        skip_field(field, in, 0);
        continue;
      }
      for (uint64_t left = in.count(); left > 0; --left) stack.push_back(frame_of(take(field, in, 0)));
    }
    cached_stack_work_ += work_ - work_before;
    cached = std::make_shared<const Stack>(std::move(stack));
    return cached;
  }

  Frame frame_of(const Value& frame) {
    spend(sizeof(Frame));
    const Value method = member(frame, "method", 0);
    return {.function = text_of(method, 0),
            .file = text_of(member(method, "sourceFile", 0), 0),
            .line = std::max(0, static_cast<int>(number_of(member(frame, "lineNumber", 0), {}))),
            .inlined = text_of(member(frame, "type", 0), 0) == "Inlined"};
  }

  void add_field(const std::string& name, const DeclaredField& field, Value value, Event& event, int depth) {
    check_depth(depth);
    spend(sizeof(EventField) + name.size());
    const Storage storage = field.type->storage;
    if (is_integer(storage)) {
      event.fields.push_back({name, number_of(value, field)});
    } else if (storage == Storage::kFloat) {
      event.fields.push_back(
          {name, double{std::bit_cast<float>(static_cast<uint32_t>(value.in.big_endian(4)))}});
    } else if (storage == Storage::kDouble) {
      event.fields.push_back({name, std::bit_cast<double>(value.in.big_endian())});
    } else if (storage == Storage::kString || field.is_pooled || field.type->is_simple) {
      event.fields.push_back({name, text_of(value, depth)});
    } else {
      for (const DeclaredField& part : field.type->fields) {
        if (part.is_array) skip_field(part, value.in, depth);
        if (!part.is_array)
          add_field(name + "." + part.name, part, take(part, value.in, depth), event, depth + 1);
      }
    }
  }

  uint64_t end_ticks(const DeclaredClass& type, Decoder in) {
    const uint64_t start = in.varint();
    return type.fields.size() > 1 && type.fields[1].name == "duration"sv ? start + in.varint() : start;
  }

  Event decode_event(const DeclaredClass& type, Decoder in) {
    Event event{.type = type.name};
    event.fields.reserve(type.fields.size());
    for (const DeclaredField& field : type.fields) {
      if (field.is_array) {
        skip_field(field, in, 0);
        continue;
      }
      const Value value = take(field, in, 0);
      if (field.name == "startTime"sv) {
        event.start_ns = clock_.epoch_ns(number_of(value, {}));
      } else if (field.name == "duration"sv) {
        event.duration_ns = number_of(value, field);
      } else if (field.name == "eventThread"sv) {
        event.thread = text_of(value, 0);
      } else if (field.name == "stackTrace"sv) {
        event.stack = stack_of(value);
      } else {
        add_field(field.name, field, value, event, 0);
      }
    }
    return event;
  }

  // A JVM may time its events by the processor's counter, whose rate it only estimates. Ticks of exactly one
  // nanosecond come from the system's clock.
  void compare_clocks(const EventHandler& handle) const {
    if (clock_.ticks_per_second == 1'000'000'000 || last_ticks_ <= header_.start_ticks) return;
    const uint64_t by_ticks_ns = clock_.span_ns(last_ticks_ - header_.start_ticks);
    const uint64_t shorter_ns = std::min(by_ticks_ns, header_.duration_ns);
    if (shorter_ns == 0 || std::max(by_ticks_ns, header_.duration_ns) - shorter_ns <= shorter_ns / 100)
      return;
    handle({.type = kClocksDisagreeType,
            .start_ns = clock_.epoch_ns(header_.start_ticks),
            .fields = {{"byTicks", by_ticks_ns}, {"byWallClock", header_.duration_ns}}});
  }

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

// A JVM's chunks are about 12 MiB unless it is told otherwise.
constexpr uint64_t kMaxChunkBytes = kGiB;

// Grows with what is really there, so that a false size costs nothing.
void read_up_to(std::istream& in, uint64_t total_bytes, std::string& bytes) {
  while (in && bytes.size() < total_bytes) {
    const size_t start = bytes.size();
    bytes.resize(std::min(total_bytes, start + kMiB));
    in.read(bytes.data() + start, static_cast<std::streamsize>(bytes.size() - start));
    bytes.resize(start + in.gcount());
  }
  if (in.bad()) throw FormatError(std::strerror(errno));
}

void read_rest_of_chunk(std::istream& in, const ChunkHeader& header, std::string& chunk) {
  if (header.size > kMaxChunkBytes) {
    throw FormatError(fmt::format("a chunk of {} exceeds the limit of {}", format_bytes(header.size),
                                  format_bytes(kMaxChunkBytes)));
  }
  read_up_to(in, header.size, chunk);
  if (chunk.size() < header.size) {
    throw FormatError(fmt::format("truncated: a chunk has {} of its {} bytes", chunk.size(), header.size));
  }
}

}  // namespace

uint64_t TickClock::span_ns(uint64_t ticks) const {
  return static_cast<uint64_t>(__int128{static_cast<int64_t>(ticks)} * 1'000'000'000 / ticks_per_second);
}

// Each chunk pairs its ticks with the wall clock anew. Keeping the first pair, while it fits, keeps that
// jitter out of the spans between events.
TickClock Reader::clock_for(const ChunkHeader& header) {
  constexpr uint64_t kToleranceNs = 1'000'000'000;
  const bool fits =
      clock_ && clock_->ticks_per_second == header.ticks_per_second &&
      clock_->epoch_ns(header.start_ticks) - header.start_epoch_ns + kToleranceNs < 2 * kToleranceNs;
  if (fits) return *clock_;
  return clock_.emplace(TickClock{header.start_ticks, header.start_epoch_ns, header.ticks_per_second});
}

void Reader::read(std::istream& in, const EventHandler& handle) {
  const std::optional<ChunkHeader> read_before = last_chunk_;
  std::string chunk;
  for (uint64_t file_offset = 0;;) {
    chunk.clear();
    read_up_to(in, ChunkHeader::kBytes, chunk);
    if (chunk.empty() && file_offset == 0) throw FormatError("the file is empty");
    if (chunk.empty()) return;
    try {
      const ChunkHeader header = ChunkHeader::decode(chunk);
      read_rest_of_chunk(in, header, chunk);
      uint64_t first_new_offset = ChunkHeader::kBytes;
      if (read_before && header.start_ticks <= read_before->start_ticks) {
        first_new_offset = header.start_ticks == read_before->start_ticks ? read_before->size : header.size;
      }
      if (first_new_offset < header.size) {
        ChunkReader(chunk, header, clock_for(header)).read_events(first_new_offset, wanted_types_, handle);
        last_chunk_ = header;
      }
      file_offset += header.size;
    } catch (const FormatError& error) {
      if (file_offset == 0) throw;
      throw FormatError(fmt::format("from byte {} on: {}", file_offset, error.what()));
    }
  }
}

void Reader::read(const std::filesystem::path& path, const EventHandler& handle) {
  try {
    UnpackedFile file(path);
    read(file, handle);
  } catch (const FormatError& error) {
    throw FileError(fmt::format("cannot read {}: {}", path.string(), error.what()));
  }
}

}  // namespace heapstress::jfr
