#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

#include "harness/model/case_result.hpp"
#include "harness/model/case_spec.hpp"
#include "harness/model/catalogue.hpp"
#include "harness/model/run_result.hpp"

// The model as JSON. Each struct's fields are listed once, in model_json.cpp.
namespace heapstress {

using Json = nlohmann::ordered_json;

// For CaseSpec, CaseResult, Finding, Counts, AllocatorInfo, Catalogue, FailureGroup and RunResult. Decoding
// leaves absent fields at their defaults, and throws a FileError that names the field if a value has the
// wrong type.
template <typename Model>
Json encode_json(const Model& model);
template <typename Model>
Model decode_json(const Json& json);

// The same on one line of text, so that the caller need not include the JSON library.
template <typename Model>
std::string encode_json_text(const Model& model);
template <typename Model>
Model decode_json_text(std::string_view text);

// Bytes that are not UTF-8 become U+FFFD. A negative `indent` gives one line.
std::string json_text(const Json& json, int indent = -1);
// Throws a FileError, without a file name, on broken or too deeply nested text.
Json parse_json(std::string_view text);

std::string_view name_of(Verdict verdict);  // "timed-out"
std::string_view name_of(Grade grade);
std::string_view name_of(FailureState state);

}  // namespace heapstress
