#include "harness/model/model_json.hpp"

#include "tests/unit/catch.hpp"

namespace heapstress {

TEST_CASE("a case survives JSON, with a seed beyond 2^53 and values that differ from their defaults") {
  const CaseSpec spec{.kind = CaseKind::kScript,
                      .options = {{"lists", "4k"}},
                      .flags = {"-Xmx8m"},
                      .seed = UINT64_MAX,
                      .seconds = 0.25,
                      .modes = {.swarm = true, .collect_every = 9},
                      .checked = false};
  const std::string text = encode_json_text(spec);
  CHECK_THAT(text, ContainsSubstring(R"("seed":"18446744073709551615")"));
  const auto read = decode_json_text<CaseSpec>(text);
  CHECK(read.seed == UINT64_MAX);
  CHECK(read.modes.collect_every == 9);
  CHECK_FALSE(read.checked);
  CHECK(encode_json_text(read) == text);
}

TEST_CASE("a result keeps its stacks, an unselected state, and output that is not UTF-8") {
  const Stack stack = {{"copy", "a.cpp", 3, true}, {"main"}};
  const CaseResult result{.verdict = Verdict::kTimedOut,
                          .findings = {{.kind = "hang", .stacks = {{"worker", stack}}}},
                          .output = "a\xff\n",
                          .selected = false};
  const auto read = decode_json_text<CaseResult>(encode_json_text(result));
  CHECK(read.verdict == Verdict::kTimedOut);
  CHECK(read.findings.at(0).stacks.at(0).frames == stack);
  CHECK(read.output == "a\uFFFD\n");
  CHECK(read.selected == false);
}

TEST_CASE("a case keeps every byte of a path that is not UTF-8") {
  for (int byte = 1; byte < 256; ++byte) {
    const CaseSpec spec{.workload = std::string("/\xC3\xA9/") + static_cast<char>(byte) + ".so"};
    CHECK(decode_json_text<CaseSpec>(encode_json_text(spec)).workload == spec.workload);
  }
}

TEST_CASE("wrong JSON is refused with the field's name") {
  const auto decode = decode_json_text<CaseSpec>;
  CHECK_THROWS_WITH(decode(R"({"threads": -1})"), StartsWith("'threads': '-1' is not a whole number"));
  CHECK_THROWS_WITH(decode(R"({"threads": 4294967296})"), StartsWith("'threads': must be at most"));
  CHECK_THROWS_WITH(decode(R"({"seed": 7})"), "'seed': type must be string, but is number");
  CHECK_THROWS_WITH(decode(R"({"kind": "scrip"})"), "unknown value 'scrip'; did you mean 'script'?");
  CHECK_THROWS_WITH(decode("{"), StartsWith("parse error at line 1"));
  CHECK_THROWS_WITH(decode(std::string(100000, '[')), "JSON nested more than 100 deep");
}

}  // namespace heapstress
