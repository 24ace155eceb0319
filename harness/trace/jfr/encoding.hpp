#pragma once

#include <cstdint>
#include <istream>
#include <stdexcept>
#include <string>
#include <string_view>

// The values and the chunk header of a .jfr file. A file is a row of chunks. A chunk is a header followed by
// records: events, constant pools ("checkpoints") and a description of all types ("metadata").
namespace heapstress::jfr {

constexpr uint64_t kMetadataRecord = 0;
constexpr uint64_t kCheckpointRecord = 1;

enum StringTag : uint8_t { kNull, kEmpty, kPooled, kUtf8, kUtf16, kLatin1 };

// What is wrong with a file's contents, without the file's name.
struct FormatError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

class Encoder {
 public:
  void byte(uint8_t value) { bytes_ += static_cast<char>(value); }
  void varint(uint64_t value);
  void big_endian(uint64_t value, int byte_count = 8);
  void string(std::string_view text);
  void append(const Encoder& other) { bytes_ += other.bytes_; }
  // `body` starts with the record's type.
  void record(const Encoder& body);

  const std::string& bytes() const { return bytes_; }
  size_t size() const { return bytes_.size(); }
  void clear() { bytes_.clear(); }

 private:
  std::string bytes_;
};

// Every read past the end throws a FormatError.
class Decoder {
 public:
  explicit Decoder(std::string_view bytes) : rest_(bytes) {}

  uint8_t byte() { return static_cast<uint8_t>(take(1)[0]); }
  uint64_t varint() {
    return !rest_.empty() && static_cast<uint8_t>(rest_[0]) < 0x80 ? byte() : long_varint();
  }
  uint64_t big_endian(int byte_count = 8);
  // A number of items that follow, each of at least one byte.
  uint64_t count();
  // The rest of a string that is not pooled, as UTF-8.
  std::string string_after(uint8_t tag);
  std::string_view take(uint64_t byte_count) {
    if (byte_count > rest_.size()) reject_overrun();
    const std::string_view taken(rest_.data(), byte_count);
    rest_.remove_prefix(byte_count);
    return taken;
  }

  std::string_view rest() const { return rest_; }

 private:
  uint64_t long_varint();
  [[noreturn]] static void reject_overrun();

  std::string_view rest_;
};

struct Record {
  uint64_t size;  // in all
  uint64_t type;
  Decoder body;
};

// The record that begins at `offset` in a chunk.
Record record_at(std::string_view chunk, uint64_t offset);

struct ChunkHeader {
  static constexpr size_t kBytes = 68;

  uint64_t size = kBytes;
  uint64_t last_checkpoint_offset = 0;
  uint64_t metadata_offset = 0;
  uint64_t start_epoch_ns = 0;
  uint64_t duration_ns = 0;
  uint64_t start_ticks = 0;
  uint64_t ticks_per_second = 1'000'000'000;

  std::string encode() const;
  static ChunkHeader decode(std::string_view bytes);
};

// Where the chunk that holds the byte at `offset` starts, or else where the last whole chunk before it ends.
uint64_t start_of_chunk(std::istream& file, uint64_t offset);

// What to add to now_ns() to get nanoseconds since the Unix epoch.
uint64_t epoch_offset_ns();

}  // namespace heapstress::jfr
