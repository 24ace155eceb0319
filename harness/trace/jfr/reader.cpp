#include "harness/trace/jfr/reader.hpp"

#include <fmt/format.h>

#include <cstring>
#include <istream>

#include "harness/base/errors.hpp"
#include "harness/base/units.hpp"
#include "harness/trace/unpacked_file.hpp"

namespace heapstress::jfr {
namespace {

// A JVM's chunks are about 12 MiB unless it is told otherwise.
constexpr uint64_t kMaxChunkBytes = kGiB;

// Grows with what is really there, so that a false size costs nothing.
void read_up_to(std::istream& in, uint64_t total_bytes, std::string& bytes) {
  while (in && bytes.size() < total_bytes) {
    const size_t start = bytes.size();
    bytes.resize(std::min(total_bytes, start + kMiB));
    in.read(bytes.data() + start, static_cast<std::streamsize>(bytes.size() - start));
    bytes.resize(start + in.gcount());
  }
  if (in.bad()) throw FormatError(std::strerror(errno));
}

void read_rest_of_chunk(std::istream& in, const ChunkHeader& header, std::string& chunk) {
  if (header.size > kMaxChunkBytes) {
    throw FormatError(fmt::format("a chunk of {} exceeds the limit of {}", format_bytes(header.size),
                                  format_bytes(kMaxChunkBytes)));
  }
  read_up_to(in, header.size, chunk);
  if (chunk.size() < header.size) {
    throw FormatError(fmt::format("truncated: a chunk has {} of its {} bytes", chunk.size(), header.size));
  }
}

}  // namespace

// Each chunk pairs its ticks with the wall clock anew. Keeping the first pair, while it fits, keeps that
// jitter out of the spans between events.
TickClock Reader::clock_for(const ChunkHeader& header) {
  constexpr uint64_t kToleranceNs = 1'000'000'000;
  const bool fits =
      clock_ && clock_->ticks_per_second == header.ticks_per_second &&
      clock_->epoch_ns(header.start_ticks) - header.start_epoch_ns + kToleranceNs < 2 * kToleranceNs;
  if (fits) return *clock_;
  return clock_.emplace(TickClock{header.start_ticks, header.start_epoch_ns, header.ticks_per_second});
}

void Reader::read(std::istream& in, const EventHandler& handle) {
  const std::optional<ChunkHeader> read_before = last_chunk_;
  std::string chunk;
  for (uint64_t file_offset = 0;;) {
    chunk.clear();
    read_up_to(in, ChunkHeader::kBytes, chunk);
    if (chunk.empty() && file_offset == 0) throw FormatError("the file is empty");
    if (chunk.empty()) return;
    try {
      const ChunkHeader header = ChunkHeader::decode(chunk);
      read_rest_of_chunk(in, header, chunk);
      uint64_t first_new_offset = ChunkHeader::kBytes;
      if (read_before && header.start_ticks <= read_before->start_ticks) {
        first_new_offset = header.start_ticks == read_before->start_ticks ? read_before->size : header.size;
      }
      if (first_new_offset < header.size) {
        ChunkReader(chunk, header, clock_for(header)).read_events(first_new_offset, wanted_types_, handle);
        last_chunk_ = header;
      }
      file_offset += header.size;
    } catch (const FormatError& error) {
      if (file_offset == 0) throw;
      throw FormatError(fmt::format("from byte {} on: {}", file_offset, error.what()));
    }
  }
}

void Reader::read(const std::filesystem::path& path, const EventHandler& handle) {
  try {
    UnpackedFile file(path);
    read(file, handle);
  } catch (const FormatError& error) {
    throw FileError(fmt::format("cannot read {}: {}", path.string(), error.what()));
  }
}

}  // namespace heapstress::jfr
