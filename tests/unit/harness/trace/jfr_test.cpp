#include <sstream>

#include "checkers/events/event_checkers.hpp"
#include "harness/base/clock.hpp"
#include "harness/base/errors.hpp"
#include "harness/base/files.hpp"
#include "harness/base/random.hpp"
#include "harness/trace/jfr/writer.hpp"
#include "tests/unit/catch.hpp"
#include "tests/unit/harness/trace/scratch_file.hpp"

namespace heapstress {
namespace {

Event trigger_event(uint64_t id) {
  const Stack stack{{"app::Loop<a::b>::run", "loop.cpp", 12, true},
                    {"main" + std::to_string(id % 7), "", 0, false}};
  return {"jdk.AllocationRequiringGC",
          now_ns(),
          0,
          "mutator-0",
          std::make_shared<const Stack>(stack),
          {{"gcId", id}, {"size", UINT64_MAX - id}}};
}

void write_triggers(const std::filesystem::path& path, uint64_t count, const jfr::WriterLimits& limits = {}) {
  jfr::Writer writer(path, limits);
  for (uint64_t id = 0; id < count; ++id) writer.write(trigger_event(id));
  writer.commit();
}

// Reads and checks as `heapstress check` does. False if the file is refused.
bool is_accepted(const std::string& bytes) try {
  const auto checkers = make_event_checkers(nullptr, [](const Finding&) {});
  std::istringstream file(bytes);
  jfr::Reader().read(file, [&](const Event& event) {
    for (const auto& checker : checkers) checker->on_event(event);
  });
  Counts counts;
  for (const auto& checker : checkers) checker->finish(counts);
  return true;
} catch (const jfr::FormatError&) {
  return false;
}

TEST_CASE("a varint of any width reads back, and takes at most nine bytes") {
  for (int bits = 0; bits < 64; ++bits) {
    for (const uint64_t value : {uint64_t{1} << bits, (uint64_t{2} << bits) - 1}) {
      jfr::Encoder out;
      out.varint(value);
      CHECK(out.size() <= 9);
      CHECK(jfr::Decoder(out.bytes()).varint() == value);
    }
  }
}

TEST_CASE_METHOD(ScratchFile, "the types of JDK 9 are read under their present names") {
  jfr::Writer writer(path);
  writer.write({.type = "com.oracle.jdk.GarbageCollection", .start_ns = now_ns(), .fields = {{"gcId", 7U}}});
  writer.commit();
  CHECK(read_back().at(0).type == "jdk.GarbageCollection");
}

TEST_CASE_METHOD(ScratchFile, "events read back as they were written, across chunks") {
  write_triggers(path, 500, {.chunk_bytes = 4 * kKiB});
  const std::vector<Event> events = read_back();
  REQUIRE(events.size() == 500);
  for (uint64_t id = 0; id < events.size(); ++id) {
    CHECK(events[id].number("gcId") == id);
    CHECK(events[id].number("size") == UINT64_MAX - id);
    CHECK(events[id].thread == "mutator-0");
    CHECK(*events[id].stack == *trigger_event(id).stack);
  }
}

TEST_CASE_METHOD(ScratchFile, "a plugin's own types and fields are kept, even if they change") {
  jfr::Writer writer(path);
  writer.write({.type = "mine.Sweep", .start_ns = now_ns(), .duration_ns = 5, .fields = {{"pages", 3U}}});
  writer.write({.type = "mine.Sweep", .start_ns = now_ns(), .fields = {{"pages", "many"}, {"share", 0.5}}});
  writer.commit();
  const std::vector<Event> events = read_back();
  REQUIRE(events.size() == 2);
  CHECK(events[0].duration_ns == 5);
  CHECK(events[0].number("pages") == 3);
  CHECK(events[1].text("pages") == "many");
  CHECK(std::get<double>(events[1].fields[1].value) == 0.5);
}

TEST_CASE_METHOD(ScratchFile, "a file at its limit keeps the newest events, with no gap") {
  const jfr::WriterLimits limits{.chunk_bytes = 8 * kKiB, .file_bytes = 64 * kKiB};
  write_triggers(path, 5000, limits);
  CHECK(std::filesystem::file_size(path) <= limits.file_bytes);
  const std::vector<Event> events = read_back();
  REQUIRE(events.size() > 100);
  CHECK(events.front().number("gcId") == 5000 - events.size());
  CHECK(events.back().number("gcId") == 4999);
}

TEST_CASE_METHOD(ScratchFile, "what a killed writer left after its last commit can be cut off") {
  write_triggers(path, 10);
  write_file(path, read_file(path) + "half of a commit");
  CHECK_THROWS_AS(read_back(), FileError);
  jfr::trim_unfinished_commit(path);
  CHECK(read_back().size() == 10);
}

TEST_CASE_METHOD(ScratchFile, "a chunk that is truncated anywhere is refused") {
  write_triggers(path, 10);
  const std::string whole = read_file(path);
  REQUIRE(is_accepted(whole));
  size_t accepted = 0;
  for (size_t length = 0; length < whole.size(); ++length) accepted += is_accepted(whole.substr(0, length));
  CHECK(accepted == 0);
}

// One event refers to a constant, whose class has one field of that same class with this attribute.
std::string chunk_with_pooled_class(const std::string& attribute) {
  const std::vector<std::string> words{"root",    "metadata",    "class", "field",     "name",
                                       "id",      "2",           "3",     "superType", "jdk.jfr.Event",
                                       attribute, "constantPool"};
  jfr::Encoder metadata, checkpoint, event, records;
  for (const uint64_t value : {0, 0, 0, 1}) metadata.varint(value);
  metadata.varint(words.size());
  for (const std::string& word : words) metadata.string(word);
  // An element is its name, its attributes and its children, with each list after its length.
  // clang-format off
  for (const uint64_t value : {0, 0, 1,  1, 0, 2,
                               2, 3, 4, 0, 5, 6, 8, 9, 1,   3, 3, 4, 4, 2, 7, 11, 0, 0,
                               2, 2, 4, 0, 5, 7, 1,         3, 3, 4, 4, 2, 7, 10, 0, 0}) metadata.varint(value);
  // clang-format on
  for (const uint64_t value : {1, 0, 0, 0, 1, 1, 3, 1, 1, 1}) checkpoint.varint(value);
  for (const uint64_t value : {2, 1}) event.varint(value);

  jfr::ChunkHeader header{.last_checkpoint_offset = jfr::ChunkHeader::kBytes};
  records.record(checkpoint);
  records.record(event);
  header.metadata_offset = header.size + records.size();
  records.record(metadata);
  header.size += records.size();
  return header.encode() + records.bytes();
}

TEST_CASE("a class that contains itself, or a constant that names itself, is refused") {
  std::istringstream file(chunk_with_pooled_class(GENERATE("constantPool", "inline")));
  CHECK_THROWS_WITH(jfr::Reader().read(file, [](const Event&) {}), ContainsSubstring("nested over"));
}

TEST_CASE("the fuzzer's seeds, whole or damaged at random, are read or refused") {
  Random random(1);
  size_t refused = 0;
  for (const auto& seed : std::filesystem::directory_iterator("../../../fuzz/jfr_seeds")) {
    INFO(seed.path());
    const std::string whole = read_file(seed);
    CHECK(is_accepted(whole));
    for (int trial = 0; trial < 300; ++trial) {
      std::string damaged = whole;
      for (int bytes = 0; bytes <= trial % 3; ++bytes) {
        damaged[random.below(damaged.size())] = static_cast<char>(random.below(256));
      }
      refused += !is_accepted(damaged);
    }
  }
  CHECK(refused > 0);
}

}  // namespace
}  // namespace heapstress
