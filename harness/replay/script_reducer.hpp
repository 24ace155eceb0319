#pragma once

#include <functional>
#include <optional>
#include <span>

#include "harness/model/operation.hpp"

namespace heapstress {

// Decides whether scripts still fail.
class ScriptJudge {
 public:
  struct Failure {
    size_t candidate;
    size_t operations_run;  // zero if unknown
  };

  virtual ~ScriptJudge() = default;

  // How many candidates it can try at once.
  virtual size_t width() const = 0;
  // The first of them that fails in the way sought.
  virtual std::optional<Failure> first_failure(std::span<const Script> candidates) = 0;
  virtual bool is_out_of_time() const = 0;
  virtual void note_progress(const Script& smallest) = 0;
};

// Makes a failing script as small as it can in the time. The result has failed too.
Script reduce_script(Script failing, ScriptJudge& judge);

}  // namespace heapstress
