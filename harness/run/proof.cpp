#include "harness/run/proof.hpp"

#include <fmt/core.h>

#include "harness/plugin/heap.hpp"

namespace heapstress {

uint64_t Proof::count(const std::string& name) const { return is_counted(name) ? counts_.at(name) : 0; }

bool Proof::has(const std::string& capability) const { return heap_.has(capability); }

bool Proof::is_collector(const std::string& family) const {
  return heap_.info().collector != nullptr && family == heap_.info().collector;
}

void Proof::require(const std::string& count_name, uint64_t at_least) {
  require_that(count(count_name) >= at_least,
               fmt::format("{} is {}, not at least {}", count_name, count(count_name), at_least));
}

void Proof::require_that(bool holds, const std::string& what_is_missing) {
  if (!holds) missing_.push_back(what_is_missing);
}

}  // namespace heapstress
