#pragma once

#include <map>
#include <memory>
#include <string>
#include <unordered_map>

#include "harness/model/finding.hpp"
#include "harness/trace/jfr/metadata_writer.hpp"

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

}  // namespace heapstress::jfr
