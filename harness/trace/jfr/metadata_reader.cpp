#include <fmt/format.h>

#include <charconv>
#include <map>
#include <optional>

#include "harness/trace/jfr/metadata.hpp"

namespace heapstress::jfr {
namespace {

// A JVM's tree is five deep, and has some ten thousand elements with names of under a hundred bytes.
constexpr int kMaxElementDepth = 16;
constexpr size_t kMaxElements = 1'000'000;
constexpr size_t kMaxNameBytes = 1024;

struct InputElement {
  std::string_view name;
  std::vector<std::pair<std::string_view, std::string_view>> attributes;
  std::vector<InputElement> children;

  std::optional<std::string_view> find(std::string_view key) const {
    for (const auto& [name_of_attribute, value] : attributes) {
      if (name_of_attribute == key) return value;
    }
    return std::nullopt;
  }

  std::string text(std::string_view key) const {
    const std::string_view value = find(key).value_or("");
    if (value.empty() || value.size() > kMaxNameBytes) {
      throw FormatError(fmt::format("the metadata has an element whose '{}' is missing or too long", key));
    }
    return std::string(value);
  }

  uint64_t number(std::string_view key) const {
    const std::string digits = text(key);
    uint64_t value = 0;
    if (std::from_chars(digits.data(), digits.data() + digits.size(), value).ec != std::errc()) {
      throw FormatError(fmt::format("the metadata has an element whose '{}' is no number", key));
    }
    return value;
  }
};

class TreeDecoder {
 public:
  explicit TreeDecoder(Decoder body) : in_(body) {
    for (int start_duration_and_id = 0; start_duration_and_id < 3; ++start_duration_and_id) in_.varint();
    for (uint64_t left = in_.count(); left > 0; --left) {
      count_item();
      strings_.push_back(in_.string_after(in_.byte()));
    }
  }

  InputElement element(int depth = 0) {
    if (depth > kMaxElementDepth) {
      throw FormatError(fmt::format("the metadata is nested more than {} deep", kMaxElementDepth));
    }
    count_item();
    InputElement result{string()};
    for (uint64_t left = in_.count(); left > 0; --left) {
      count_item();
      const std::string_view key = string();
      result.attributes.emplace_back(key, string());
    }
    for (uint64_t left = in_.count(); left > 0; --left) result.children.push_back(element(depth + 1));
    return result;
  }

 private:
  void count_item() {
    if (++items_ > kMaxElements)
      throw FormatError(fmt::format("the metadata has over {} parts", kMaxElements));
  }

  std::string_view string() {
    const uint64_t index = in_.varint();
    if (index >= strings_.size()) throw FormatError("the metadata refers to a string that it does not have");
    return strings_[index];
  }

  Decoder in_;
  std::vector<std::string> strings_;
  size_t items_ = 0;
};

Storage storage_of(std::string_view class_name) {
  using enum Storage;
  constexpr std::pair<std::string_view, Storage> kPrimitives[] = {
      {"boolean", kByte}, {"byte", kByte},     {"char", kInt},
      {"short", kShort},  {"int", kInt},       {"long", kLong},
      {"float", kFloat},  {"double", kDouble}, {"java.lang.String", kString}};
  for (const auto& [name, storage] : kPrimitives) {
    if (name == class_name) return storage;
  }
  return kFields;
}

// JDK 9 and 10 have other prefixes.
std::string current_name_of(std::string name) {
  for (const auto& [old_prefix, prefix] :
       {std::pair<std::string_view, const char*>{"com.oracle.jdk.", "jdk."},
        {"com.oracle.jfr.types.", "jdk.types."}}) {
    if (name.starts_with(old_prefix)) name.replace(0, old_prefix.size(), prefix);
  }
  return name;
}

void apply_timespan_unit(std::string_view unit, DeclaredField& field) {
  field.is_in_ticks = unit == "TICKS";
  if (unit == "MICROSECONDS") field.unit_ns = 1'000;
  if (unit == "MILLISECONDS") field.unit_ns = 1'000'000;
  if (unit == "SECONDS") field.unit_ns = 1'000'000'000;
}

DeclaredField decode_field(const InputElement& element, const DeclaredClasses& classes) {
  const auto type = classes.find(element.number("class"));
  if (type == classes.end()) throw FormatError("the metadata has a field of an undeclared class");
  DeclaredField field{.name = element.text("name"),
                      .type = &type->second,
                      .is_pooled = element.find("constantPool").has_value(),
                      .is_array = element.find("dimension").value_or("0") != "0"};
  for (const InputElement& child : element.children) {
    const auto meaning = child.name == "annotation" ? classes.find(child.number("class")) : classes.end();
    if (meaning == classes.end()) continue;
    if (meaning->second.name == "jdk.jfr.Unsigned") field.is_unsigned = true;
    if (meaning->second.name == "jdk.jfr.Timespan")
      apply_timespan_unit(child.find("value").value_or(""), field);
  }
  return field;
}

}  // namespace

DeclaredClasses decode_metadata(Decoder body) {
  TreeDecoder tree(body);
  const InputElement root = tree.element();
  std::map<uint64_t, const InputElement*> elements;
  for (const InputElement& section : root.children) {
    for (const InputElement& element : section.children) {
      if (section.name == "metadata" && element.name == "class") elements[element.number("id")] = &element;
    }
  }

  DeclaredClasses classes;
  for (const auto& [id, element] : elements) {
    const std::string name = current_name_of(element->text("name"));
    classes[id] = {.id = id,
                   .name = name,
                   .storage = storage_of(name),
                   .is_event = element->find("superType") == "jdk.jfr.Event",
                   .is_simple = element->find("simpleType").has_value()};
  }
  for (const auto& [id, element] : elements) {
    for (const InputElement& child : element->children) {
      if (child.name == "field") classes[id].fields.push_back(decode_field(child, classes));
    }
  }
  return classes;
}

}  // namespace heapstress::jfr
