#pragma once

#include <filesystem>
#include <fstream>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "harness/base/units.hpp"
#include "harness/model/event.hpp"
#include "harness/model/finding.hpp"
#include "harness/trace/jfr/metadata.hpp"

namespace heapstress::jfr {

// Gives keys to the values that the events of a chunk share. An empty name or a null stack has the key zero,
// which reads as null.
class ConstantPools {
 public:
  uint64_t thread_key(const std::string& name);
  uint64_t class_key(const std::string& name);
  uint64_t class_loader_key(const std::string& name);
  uint64_t stack_key(const std::shared_ptr<const Stack>& stack);

  bool has_new_entries() const { return !new_entries_.empty(); }
  // Appends the pools of a checkpoint record, with the entries made since the last call.
  void move_new_entries_to(Encoder& checkpoint);
  // The JDK carries keys over from one chunk to the next, so no key is ever given out twice.
  void start_chunk();

 private:
  struct NewEntries {
    uint64_t count = 0;
    Encoder bytes;
  };

  template <typename Encode>
  uint64_t intern(ClassId pool, const std::string& identity, const Encode& encode);
  uint64_t add_entry(ClassId pool, const Encoder& value);
  uint64_t string_key(ClassId pool, const std::string& text);
  uint64_t method_key(const Frame& frame);

  uint64_t last_key_ = 0;
  std::map<ClassId, std::unordered_map<std::string, uint64_t>> keys_;
  std::unordered_map<std::shared_ptr<const Stack>, uint64_t> stack_keys_;
  std::map<ClassId, NewEntries> new_entries_;
};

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
