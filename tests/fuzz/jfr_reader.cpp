// A libFuzzer target for the .jfr reader and the checkers behind it. jfr_reader.sh runs it.
#include <sstream>

#include "checkers/events/event_checkers.hpp"
#include "harness/trace/jfr/reader.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace heapstress;
  const auto checkers = make_event_checkers(nullptr, [](const Finding&) {});
  std::string bytes(data, size);
  // Otherwise nearly every input that has changed its length would be refused as truncated.
  if (size >= jfr::ChunkHeader::kBytes && size % 8 != 0) {
    jfr::Encoder chunk_size;
    chunk_size.big_endian(size);
    bytes.replace(8, chunk_size.size(), chunk_size.bytes());
  }
  std::istringstream file(bytes);
  try {
    jfr::Reader().read(file, [&](const Event& event) {
      for (const auto& checker : checkers) checker->on_event(event);
    });
  } catch (const jfr::FormatError&) {
    return 0;  // the one way in which a file may be refused
  }
  Counts counts;
  for (const auto& checker : checkers) checker->finish(counts);
  return 0;
}
