#pragma once

#include <optional>

#include "harness/supervise/descriptor.hpp"
#include "harness/supervise/keeper/protocol.hpp"
#include "harness/supervise/process.hpp"

namespace heapstress {

// A program started under a keeper. Destruction kills the program's tree and waits until it is gone.
class KeptProcess {
 public:
  explicit KeptProcess(const ProcessSpec& spec);
  ~KeptProcess();

  pid_t keeper_id() const { return keeper_id_; }
  pid_t program_id() const { return program_id_; }

  // The reading ends of its pipes, which never block. Those that the spec does not ask for are closed.
  Descriptor output;
  Descriptor errors;
  Descriptor channel;

  int end_descriptor() const { return control_.number(); }  // readable once the tree is gone
  void kill_tree();
  std::optional<keeper::Ended> wait_for_end();  // empty if the keeper itself was killed

 private:
  Descriptor control_;
  pid_t keeper_id_ = 0;
  pid_t program_id_ = 0;
};

}  // namespace heapstress
