// Delta debugging on a list of steps: the operations of a collector's script, or the calls to a malloc.
#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "harness/model/operation.hpp"

namespace heapstress {

// Decides whether lists still fail.
template <typename Step>
class ListJudge {
 public:
  struct Failure {
    size_t candidate;
    size_t operations_run;  // zero if unknown
  };

  virtual ~ListJudge() = default;

  // How many candidates it can try at once.
  virtual size_t width() const = 0;
  // The first of them that fails in the way sought.
  virtual std::optional<Failure> first_failure(std::span<const std::vector<Step>> candidates) = 0;
  virtual bool is_out_of_time() const = 0;
  virtual void note_progress(const std::vector<Step>& smallest) = 0;
};

// Holds the smallest list that has failed so far, and tries edits on it.
template <typename Step>
class ListReducer {
 public:
  using List = std::vector<Step>;
  using Edit = std::function<std::optional<List>(size_t index)>;

  ListReducer(List failing, ListJudge<Step>& judge) : script_(std::move(failing)), judge_(judge) {}

 protected:
  // Tries edit(count - 1) down to edit(0), each on the latest script. Going backwards keeps the places that
  // remain to be tried where they were.
  bool try_each(size_t count, const Edit& edit) {
    bool changed = false;
    while (count > 0 && !judge_.is_out_of_time()) {
      std::vector<List> candidates;
      std::vector<size_t> indexes;
      while (count > 0 && candidates.size() < judge_.width() && !judge_.is_out_of_time()) {
        std::optional<List> candidate = edit(--count);
        if (!candidate || candidate->empty() || *candidate == script_) continue;
        candidates.push_back(std::move(*candidate));
        indexes.push_back(count);
      }
      const auto failure = judge_.first_failure(candidates);
      if (!failure) continue;
      script_ = std::move(candidates[failure->candidate]);
      if (failure->operations_run != 0) script_.resize(std::min(script_.size(), failure->operations_run));
      judge_.note_progress(script_);
      count = indexes[failure->candidate];
      changed = true;
    }
    return changed;
  }

  // Calls `remove` with the length of a chunk, from half the script down to `shortest`.
  void for_shrinking_chunks(size_t shortest, const std::function<void(size_t length)>& remove) {
    for (size_t length = script_.size(); length > shortest;) {
      length = (std::min(length, script_.size()) + 1) / 2;
      remove(length);
    }
  }

  size_t chunk_count(size_t length) const { return (script_.size() + length - 1) / length; }

  List script_;

 private:
  ListJudge<Step>& judge_;
};

using ScriptJudge = ListJudge<Operation>;

// Makes a failing script as small as it can in the time. The result has failed too.
Script reduce_script(Script failing, ScriptJudge& judge);

}  // namespace heapstress
