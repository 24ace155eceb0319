// Metadata is a tree of elements with text attributes, stored as indexes into one table of strings. The
// fields declared here for pooled classes are those that ConstantPools writes, in the same order.
#include <algorithm>
#include <cctype>
#include <map>
#include <unordered_map>

#include "harness/trace/jfr/metadata.hpp"

namespace heapstress::jfr {
namespace {

struct OutputElement {
  std::string name;
  std::vector<std::pair<std::string, std::string>> attributes;
  std::vector<OutputElement> children;

  OutputElement&& with(const char* key, std::string value) && {
    attributes.emplace_back(key, std::move(value));
    return std::move(*this);
  }
  OutputElement&& with(OutputElement child) && {
    children.push_back(std::move(child));
    return std::move(*this);
  }
};

OutputElement annotation(ClassId id) { return OutputElement{"annotation"}.with("class", std::to_string(id)); }
OutputElement annotation(ClassId id, const std::string& value) { return annotation(id).with("value", value); }

OutputElement field(const std::string& name, uint64_t id) {
  return OutputElement{"field"}.with("name", name).with("class", std::to_string(id));
}
OutputElement pooled(const std::string& name, ClassId id) {
  return field(name, id).with("constantPool", "true");
}

OutputElement declaration(const std::string& name, uint64_t id, std::vector<OutputElement> members = {}) {
  return OutputElement{"class", {}, std::move(members)}.with("name", name).with("id", std::to_string(id));
}

void declare_value_classes(std::vector<OutputElement>& classes) {
  const auto add = [&](const char* name, ClassId id, std::vector<OutputElement> fields = {}) {
    classes.push_back(declaration(name, id, std::move(fields)));
  };
  add("boolean", kBooleanId);
  add("byte", kByteId);
  add("int", kIntId);
  add("long", kLongId);
  add("double", kDoubleId);
  add("java.lang.String", kStringId);
  add("java.lang.Thread", kThreadId,
      {field("osName", kStringId), field("osThreadId", kLongId), field("javaName", kStringId),
       field("javaThreadId", kLongId)});
  add("java.lang.Class", kClassId,
      {pooled("classLoader", kClassLoaderId), pooled("name", kSymbolId), field("modifiers", kIntId)});
  add("jdk.types.ClassLoader", kClassLoaderId, {pooled("type", kClassId), pooled("name", kSymbolId)});
  // The last two are our own: a Java method has no place for them.
  add("jdk.types.Method", kMethodId,
      {pooled("type", kClassId), pooled("name", kSymbolId), pooled("descriptor", kSymbolId),
       field("modifiers", kIntId), field("hidden", kBooleanId), pooled("qualifiedName", kSymbolId),
       pooled("sourceFile", kSymbolId)});
  add("jdk.types.StackFrame", kStackFrameId,
      {pooled("method", kMethodId), field("lineNumber", kIntId), field("bytecodeIndex", kIntId),
       pooled("type", kFrameTypeId)});
  add("jdk.types.StackTrace", kStackTraceId,
      {field("truncated", kBooleanId), field("frames", kStackFrameId).with("dimension", "1")});
  classes.push_back(
      declaration("jdk.types.Symbol", kSymbolId, {field("string", kStringId)}).with("simpleType", "true"));
  classes.push_back(declaration("jdk.types.FrameType", kFrameTypeId, {field("description", kStringId)})
                        .with("simpleType", "true"));
}

void declare_annotations(std::vector<OutputElement>& classes) {
  const auto add = [&](const char* name, ClassId id, std::vector<OutputElement> members = {}) {
    classes.push_back(
        declaration(name, id, std::move(members)).with("superType", "java.lang.annotation.Annotation"));
  };
  const OutputElement is_unit = annotation(kContentTypeId);
  const OutputElement value = field("value", kStringId);
  add("jdk.jfr.ContentType", kContentTypeId);
  add("jdk.jfr.Unsigned", kUnsignedId, {is_unit});
  add("jdk.jfr.MemoryAddress", kMemoryAddressId, {is_unit});
  add("jdk.jfr.Timestamp", kTimestampId, {value, is_unit});
  add("jdk.jfr.Timespan", kTimespanId, {value, is_unit});
  add("jdk.jfr.DataAmount", kDataAmountId, {value, is_unit});
  add("jdk.jfr.Label", kLabelId, {value});
  add("jdk.jfr.Category", kCategoryId, {field("value", kStringId).with("dimension", "1")});
}

// The JDK refuses a whole file for one type whose name Java would not allow.
std::string java_type_name(std::string name) {
  std::ranges::replace_if(
      name, [](unsigned char letter) { return !std::isalnum(letter) && letter != '.' && letter != '$'; },
      '_');
  return !name.empty() && std::isalpha(static_cast<unsigned char>(name[0])) ? name : "event_" + name;
}

class ClassList {
 public:
  ClassList() {
    declare_value_classes(classes_);
    declare_annotations(classes_);
  }

  void declare_event(const EventType& type, uint64_t id) {
    std::vector<OutputElement> members{field("startTime", kLongId).with(annotation(kTimestampId, "TICKS"))};
    if (type.prefix & kHasDuration) members.push_back(describe({"duration", FieldKind::kTicks}));
    if (type.prefix & kHasThread) members.push_back(pooled("eventThread", kThreadId));
    if (type.prefix & kHasStack) members.push_back(pooled("stackTrace", kStackTraceId));
    for (const FieldType& member : type.fields) members.push_back(describe(member));
    members.push_back(annotation(kLabelId, type.name.substr(type.name.rfind('.') + 1)));
    members.push_back(annotation(kCategoryId).with("value-0", "Java Virtual Machine").with("value-1", "GC"));
    classes_.push_back(
        declaration(java_type_name(type.name), id, std::move(members)).with("superType", "jdk.jfr.Event"));
  }

  OutputElement into_tree() && {
    return OutputElement{"root"}
        .with(OutputElement{"metadata", {}, std::move(classes_)})
        .with(OutputElement{"region"}.with("locale", "en_US").with("gmtOffset", "0"));
  }

 private:
  uint64_t declare_struct(const StructType& type) {
    const auto [entry, is_new] = struct_ids_.emplace(&type, kFirstStructId + struct_ids_.size());
    if (is_new) {
      std::vector<OutputElement> members;
      members.reserve(type.fields.size());
      for (const FieldType& member : type.fields) members.push_back(describe(member));
      classes_.push_back(declaration(type.name, entry->second, std::move(members)));
    }
    return entry->second;
  }

  OutputElement describe(const FieldType& type) {
    const auto plain = [&](uint64_t id) { return field(type.name, id); };
    const auto without_sign = [&](ClassId id) -> OutputElement {
      return plain(id).with(annotation(kUnsignedId));
    };
    // clang-format off
    switch (type.kind) {
      case FieldKind::kBoolean:      return plain(kBooleanId);
      case FieldKind::kUnsignedByte: return without_sign(kByteId);
      case FieldKind::kInt:          return plain(kIntId);
      case FieldKind::kUnsignedInt:  return without_sign(kIntId);
      case FieldKind::kLong:         return plain(kLongId);
      case FieldKind::kUnsignedLong: return without_sign(kLongId);
      case FieldKind::kDouble:       return plain(kDoubleId);
      case FieldKind::kBytes:        return without_sign(kLongId).with(annotation(kDataAmountId, "BYTES"));
      case FieldKind::kAddress:      return without_sign(kLongId).with(annotation(kMemoryAddressId));
      case FieldKind::kTicks:        return plain(kLongId).with(annotation(kTimespanId, "TICKS"));
      case FieldKind::kMilliseconds: return plain(kLongId).with(annotation(kTimespanId, "MILLISECONDS"));
      case FieldKind::kText:         return plain(kStringId);
      case FieldKind::kThread:       return pooled(type.name, kThreadId);
      case FieldKind::kClass:        return pooled(type.name, kClassId);
      case FieldKind::kClassLoader:  return pooled(type.name, kClassLoaderId);
      case FieldKind::kStruct:       break;
    }
    // clang-format on
    return plain(declare_struct(*type.members));
  }

  std::vector<OutputElement> classes_;
  std::map<const StructType*, uint64_t> struct_ids_;
};

struct TreeEncoder {
  void add(const std::string& text) {
    const auto [entry, is_new] = indexes.try_emplace(text, indexes.size());
    if (is_new) strings.string(text);
    tree.varint(entry->second);
  }

  void add(const OutputElement& element) {
    add(element.name);
    tree.varint(element.attributes.size());
    for (const auto& [key, value] : element.attributes) {
      add(key);
      add(value);
    }
    tree.varint(element.children.size());
    for (const OutputElement& child : element.children) add(child);
  }

  std::unordered_map<std::string, uint64_t> indexes;
  Encoder strings;
  Encoder tree;
};

}  // namespace

Encoder encode_metadata(const std::vector<EventType>& events, uint64_t metadata_id, uint64_t ticks) {
  ClassList classes;
  for (size_t i = 0; i < events.size(); ++i) classes.declare_event(events[i], kFirstEventId + i);
  TreeEncoder encoded;
  encoded.add(std::move(classes).into_tree());

  Encoder body;
  for (const uint64_t value : {kMetadataRecord, ticks, uint64_t{0}, metadata_id, encoded.indexes.size()}) {
    body.varint(value);
  }
  body.append(encoded.strings);
  body.append(encoded.tree);
  return body;
}

}  // namespace heapstress::jfr
