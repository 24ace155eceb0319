#pragma once

#include <unistd.h>

#include <filesystem>
#include <vector>

#include "harness/trace/jfr/reader.hpp"

namespace heapstress {

struct ScratchFile {
  ~ScratchFile() { std::filesystem::remove(path); }

  std::vector<Event> read_back() const {
    std::vector<Event> events;
    jfr::Reader().read(path, [&](const Event& event) { events.push_back(event); });
    return events;
  }

  const std::filesystem::path path =
      std::filesystem::temp_directory_path() / ("trace-test-" + std::to_string(getpid()) + ".jfr");
};

}  // namespace heapstress
