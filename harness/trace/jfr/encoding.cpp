#include "harness/trace/jfr/encoding.hpp"

#include <fmt/format.h>

#include <boost/locale/encoding_utf.hpp>
#include <chrono>

#include "harness/base/clock.hpp"

namespace heapstress::jfr {
namespace {

constexpr std::string_view kMagic("FLR\0", 4);
constexpr int kSevenBitBytes = 8;  // a ninth byte carries eight bits
constexpr uint8_t kCompressedIntegers = 1;

size_t varint_bytes(uint64_t value) {
  size_t bytes = 1;
  for (; value >= 0x80 && bytes <= kSevenBitBytes; value >>= 7) ++bytes;
  return bytes;
}

}  // namespace

void Encoder::varint(uint64_t value) {
  for (int i = 0; i < kSevenBitBytes && value >= 0x80; ++i, value >>= 7) byte(value | 0x80);
  byte(value);
}

void Encoder::big_endian(uint64_t value, int byte_count) {
  for (int i = byte_count - 1; i >= 0; --i) byte(value >> (8 * i));
}

void Encoder::string(std::string_view text) {
  byte(text.empty() ? kEmpty : kUtf8);
  if (text.empty()) return;
  varint(text.size());
  bytes_ += text;
}

void Encoder::record(const Encoder& body) {
  // The size counts its own bytes.
  varint(body.size() + varint_bytes(body.size() + varint_bytes(body.size())));
  append(body);
}

void Decoder::reject_overrun() { throw FormatError("a value runs past the end of its record"); }

uint64_t Decoder::long_varint() {
  uint64_t value = 0;
  for (int i = 0; i < kSevenBitBytes; ++i) {
    const uint64_t part = byte();
    value |= (part & 0x7f) << (7 * i);
    if (part < 0x80) return value;
  }
  return value | uint64_t{byte()} << (7 * kSevenBitBytes);
}

uint64_t Decoder::big_endian(int byte_count) {
  uint64_t value = 0;
  for (const char part : take(byte_count)) value = value << 8 | static_cast<uint8_t>(part);
  return value;
}

uint64_t Decoder::count() {
  const uint64_t items = varint();
  if (items > rest_.size()) throw FormatError(fmt::format("a count of {} exceeds its record", items));
  return items;
}

std::string Decoder::string_after(uint8_t tag) {
  if (tag == kNull || tag == kEmpty) return {};
  if (tag == kUtf8) return std::string(take(count()));
  if (tag != kUtf16 && tag != kLatin1) throw FormatError(fmt::format("unknown string encoding {}", tag));
  std::u16string units(count(), u'\0');
  for (char16_t& unit : units) unit = static_cast<char16_t>(tag == kUtf16 ? varint() : byte());
  return boost::locale::conv::utf_to_utf<char>(units);
}

Record record_at(std::string_view chunk, uint64_t offset) {
  if (offset < ChunkHeader::kBytes || offset >= chunk.size()) {
    throw FormatError(fmt::format("offset {} lies outside the chunk's records", offset));
  }
  const std::string_view rest = chunk.substr(offset);
  const uint64_t size = Decoder(rest).varint();
  if (size < 2 || size > rest.size()) {
    throw FormatError(fmt::format("the record at offset {} claims a size of {}", offset, size));
  }
  Decoder body(rest.substr(0, size));
  body.varint();
  const uint64_t type = body.varint();
  return {size, type, body};
}

std::string ChunkHeader::encode() const {
  Encoder out;
  for (const char letter : kMagic) out.byte(letter);
  out.big_endian(2, 2);
  out.big_endian(1, 2);
  for (const uint64_t value : {size, last_checkpoint_offset, metadata_offset, start_epoch_ns, duration_ns,
                               start_ticks, ticks_per_second}) {
    out.big_endian(value);
  }
  out.big_endian(kCompressedIntegers, 4);
  return out.bytes();
}

ChunkHeader ChunkHeader::decode(std::string_view bytes) {
  if (!kMagic.starts_with(bytes.substr(0, kMagic.size()))) {
    throw FormatError("not a Flight Recorder file: it does not begin with FLR");
  }
  if (bytes.size() < kBytes) throw FormatError("truncated within a chunk's header");
  Decoder in(bytes.substr(kMagic.size()));
  const uint64_t major = in.big_endian(2);
  const uint64_t minor = in.big_endian(2);
  if (major != 1 && major != 2) {
    throw FormatError(fmt::format("format version {}.{} is not supported, only 1 and 2", major, minor));
  }
  ChunkHeader header;
  for (uint64_t* value :
       {&header.size, &header.last_checkpoint_offset, &header.metadata_offset, &header.start_epoch_ns,
        &header.duration_ns, &header.start_ticks, &header.ticks_per_second}) {
    *value = in.big_endian();
  }
  if (header.size < kBytes || header.metadata_offset == 0) {
    throw FormatError("a chunk has no metadata: its writer did not finish it");
  }
  if (header.ticks_per_second == 0) throw FormatError("a chunk's clock has zero ticks per second");
  return header;
}

uint64_t start_of_chunk(std::istream& file, uint64_t offset) {
  std::string header(ChunkHeader::kBytes, '\0');
  uint64_t start = 0;
  try {
    while (file.seekg(static_cast<std::streamoff>(start)).read(header.data(), ChunkHeader::kBytes)) {
      const uint64_t size = ChunkHeader::decode(header).size;
      if (size > offset - start) break;
      start += size;
    }
  } catch (const FormatError&) {
    // No whole chunk starts here.
  }
  file.clear();
  return start;
}

uint64_t epoch_offset_ns() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count() - now_ns();
}

}  // namespace heapstress::jfr
