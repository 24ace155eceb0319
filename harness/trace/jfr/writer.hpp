#pragma once

#include <filesystem>
#include <fstream>
#include <map>
#include <string>
#include <vector>

#include "harness/base/units.hpp"
#include "harness/model/event.hpp"
#include "harness/trace/jfr/constant_pools.hpp"

namespace heapstress::jfr {

struct WriterLimits {
  uint64_t chunk_bytes = 2 * kMiB;
  // A file that reaches this size loses its older half.
  uint64_t file_bytes = 128 * kMiB;
};

// Writes events, timed by now_ns(), to a file that the JDK's tools can read after every commit. A type or
// field that the JDK does not have is declared when it first appears. Every call may throw a FileError.
class Writer {
 public:
  explicit Writer(std::filesystem::path path, const WriterLimits& limits = {});

  void write(const Event& event);
  // Puts what has been written into the file.
  void commit();

 private:
  // A field, or one member of a field that is a struct.
  struct Column {
    std::string name;
    FieldKind kind;
  };

  size_t type_index_of(const Event& event);
  void set_columns(size_t type_index);
  bool match_fields(const Event& event, const std::vector<Column>& columns);
  void widen_type(size_t type_index, const Event& event);
  void encode_value(FieldKind kind, const EventField* field);
  void append_checkpoint(uint64_t ticks);
  void start_chunk();
  void drop_older_half();
  void write_at(uint64_t offset, const std::string& bytes);
  [[noreturn]] void fail() const;

  const std::filesystem::path path_;
  const WriterLimits limits_;
  const uint64_t epoch_offset_ns_ = epoch_offset_ns();
  std::fstream file_;
  std::vector<uint64_t> chunk_offsets_;  // the last is the open chunk's
  ChunkHeader header_;                   // of the open chunk, as far as it is committed
  Encoder uncommitted_;
  ConstantPools pools_;

  std::vector<EventType> types_;
  std::vector<std::vector<Column>> columns_;  // by type
  std::map<std::string, size_t> type_indexes_;
  uint64_t metadata_id_ = 1;
  uint64_t committed_metadata_id_ = 0;

  Encoder body_;                           // of the event being written
  std::vector<const EventField*> values_;  // of that event, by column
};

// Cuts off what a writer that was killed during a commit left behind. Does nothing to any other file.
void trim_unfinished_commit(const std::filesystem::path& path);

}  // namespace heapstress::jfr
