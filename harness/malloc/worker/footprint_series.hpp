#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace heapstress::subject {

// Resident against live bytes, thinned to the peak of each of some equal spans however long the case runs.
class FootprintSeries {
 public:
  void add(double seconds, uint64_t resident_bytes, uint64_t live_bytes);
  std::string json() const;

 private:
  struct Sample {
    double seconds;
    uint64_t resident_bytes;
    uint64_t live_bytes;
  };
  std::vector<Sample> samples_;
  uint64_t offered_ = 0;
  uint64_t stride_ = 1;
};

}  // namespace heapstress::subject
