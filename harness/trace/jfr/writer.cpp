// A commit appends the new events to the open chunk, then the new constants, then the metadata if it has
// changed, and only then rewrites the chunk's header to cover them. So the headers always describe a whole
// file, and a crash loses only what was not committed.

#include "harness/trace/jfr/writer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "harness/base/clock.hpp"
#include "harness/base/errors.hpp"
#include "harness/trace/frames.hpp"

namespace heapstress::jfr {
namespace {

constexpr auto kReadWrite = std::ios::in | std::ios::out | std::ios::binary;

FieldKind natural_kind(const EventField& field) {
  if (std::holds_alternative<std::string>(field.value)) return FieldKind::kText;
  return std::holds_alternative<double>(field.value) ? FieldKind::kDouble : FieldKind::kUnsignedLong;
}

bool takes_text(FieldKind kind) {
  using enum FieldKind;
  return kind == kText || kind == kThread || kind == kClass || kind == kClassLoader;
}

// Text can stand for any value, so a field is widened at most once.
bool can_hold(FieldKind kind, const EventField& field) {
  const FieldKind natural = natural_kind(field);
  return takes_text(kind) ||
         (natural != FieldKind::kText && (kind == FieldKind::kDouble) == (natural == FieldKind::kDouble));
}

std::string as_text(const EventField* field) {
  if (field == nullptr) return {};
  return std::visit([](const auto& value) { return fmt::format("{}", value); }, field->value);
}

// Readers give these names a meaning of their own.
std::string declared_name(const std::string& name) {
  const bool is_taken =
      name == "startTime" || name == "duration" || name == "eventThread" || name == "stackTrace";
  return is_taken ? name + "_" : name;
}

}  // namespace

uint64_t ConstantPools::add_entry(ClassId pool, const Encoder& value) {
  NewEntries& entries = new_entries_[pool];
  ++entries.count;
  entries.bytes.varint(++last_key_);
  entries.bytes.append(value);
  return last_key_;
}

template <typename Encode>
uint64_t ConstantPools::intern(ClassId pool, const std::string& identity, const Encode& encode) {
  if (identity.empty()) return 0;
  uint64_t& key = keys_[pool][identity];
  if (key == 0) {
    Encoder value;
    encode(value);
    key = add_entry(pool, value);
  }
  return key;
}

uint64_t ConstantPools::string_key(ClassId pool, const std::string& text) {
  return intern(pool, text, [&](Encoder& value) { value.string(text); });
}

uint64_t ConstantPools::thread_key(const std::string& name) {
  return intern(kThreadId, name, [&](Encoder& value) {
    // Events know a thread by name alone. Tools tell threads apart by id, so the id follows from the name.
    const uint64_t id = std::hash<std::string>()(name) % 1'000'000'000 + 1;
    for (int os_then_java = 0; os_then_java < 2; ++os_then_java) {
      value.string(name);
      value.varint(id);
    }
  });
}

uint64_t ConstantPools::class_key(const std::string& name) {
  return intern(kClassId, name, [&](Encoder& value) {
    value.varint(0);  // classLoader
    value.varint(string_key(kSymbolId, name));
    value.varint(0);  // modifiers
  });
}

uint64_t ConstantPools::class_loader_key(const std::string& name) {
  return intern(kClassLoaderId, name, [&](Encoder& value) {
    value.varint(class_key(name));
    value.varint(string_key(kSymbolId, name));
  });
}

uint64_t ConstantPools::method_key(const Frame& frame) {
  return intern(kMethodId, frame.function + '\n' + frame.file, [&](Encoder& value) {
    // The JDK cannot print a method without a class, a name or a Java descriptor.
    const auto [scope, name] = split_function_name(frame.function);
    value.varint(class_key(std::string(scope.empty() ? "(global)" : scope)));
    value.varint(string_key(kSymbolId, std::string(name.empty() ? "?" : name)));
    value.varint(string_key(kSymbolId, "()V"));
    value.varint(0);  // modifiers
    value.byte(0);    // hidden
    value.varint(string_key(kSymbolId, frame.function));
    value.varint(string_key(kSymbolId, frame.file));
  });
}

uint64_t ConstantPools::stack_key(const std::shared_ptr<const Stack>& stack) {
  if (!stack) return 0;
  uint64_t& key = stack_keys_[stack];
  if (key != 0) return key;

  Encoder value;
  value.byte(stack->size() >= kMaxStackDepth);
  value.varint(stack->size());
  for (const Frame& frame : *stack) {
    value.varint(method_key(frame));
    value.varint(static_cast<uint32_t>(frame.line > 0 ? frame.line : -1));
    value.varint(0);  // bytecodeIndex
    value.varint(string_key(kFrameTypeId, frame.inlined ? "Inlined" : "Native"));
  }
  key = add_entry(kStackTraceId, value);
  return key;
}

void ConstantPools::move_new_entries_to(Encoder& checkpoint) {
  checkpoint.varint(new_entries_.size());
  for (const auto& [pool, entries] : new_entries_) {
    checkpoint.varint(pool);
    checkpoint.varint(entries.count);
    checkpoint.append(entries.bytes);
  }
  new_entries_.clear();
}

void ConstantPools::start_chunk() {
  keys_.clear();
  stack_keys_.clear();
}

Writer::Writer(std::filesystem::path path, const WriterLimits& limits)
    : path_(std::move(path)), limits_(limits), file_(path_, kReadWrite | std::ios::trunc), chunk_offsets_{0} {
  if (!file_) fail();
  header_.start_ticks = now_ns();
  commit();
}

void Writer::fail() const {
  throw FileError(fmt::format("cannot write {}: {}", path_.string(), std::strerror(errno)));
}

size_t Writer::type_index_of(const Event& event) {
  const auto [entry, is_new] = type_indexes_.try_emplace(event.type, types_.size());
  if (is_new) {
    const EventType* known = find_event_type(event.type);
    types_.push_back(known ? *known : EventType{event.type, kHasDuration | kHasThread | kHasStack, {}});
    columns_.emplace_back();
    set_columns(entry->second);
    widen_type(entry->second, event);
  }
  return entry->second;
}

void Writer::set_columns(size_t type_index) {
  std::vector<Column>& columns = columns_[type_index];
  columns.clear();
  for (const FieldType& field : types_[type_index].fields) {
    if (field.members == nullptr) {
      columns.push_back({field.name, field.kind});
      continue;
    }
    for (const FieldType& member : field.members->fields) {
      columns.push_back({field.name + "." + member.name, member.kind});
    }
  }
}

// Fills values_. False if some field has no column that can hold it.
bool Writer::match_fields(const Event& event, const std::vector<Column>& columns) {
  values_.assign(columns.size(), nullptr);
  size_t column = 0;
  for (const EventField& field : event.fields) {
    if (column >= columns.size() || columns[column].name != field.name) {
      column = std::ranges::find(columns, declared_name(field.name), &Column::name) - columns.begin();
    }
    if (column == columns.size() || !can_hold(columns[column].kind, field)) return false;
    values_[column++] = &field;
  }
  return true;
}

void Writer::widen_type(size_t type_index, const Event& event) {
  std::vector<FieldType>& fields = types_[type_index].fields;
  const std::vector<Column>& columns = columns_[type_index];
  for (const EventField& field : event.fields) {
    const std::string name = declared_name(field.name);
    const auto column = std::ranges::find(columns, name, &Column::name);
    if (column == columns.end()) {
      fields.push_back({name, natural_kind(field)});
    } else if (!can_hold(column->kind, field)) {
      // A struct is shared with other types, so its members become plain fields with dotted names.
      fields.clear();
      for (const Column& kept : columns)
        fields.push_back({kept.name, kept.name == name ? FieldKind::kText : kept.kind});
    }
    set_columns(type_index);
  }
  ++metadata_id_;
}

void Writer::encode_value(FieldKind kind, const EventField* field) {
  using enum FieldKind;
  if (takes_text(kind)) {
    const std::string* own_text = field ? std::get_if<std::string>(&field->value) : nullptr;
    const std::string converted = own_text ? std::string() : as_text(field);
    const std::string& text = own_text ? *own_text : converted;
    if (kind == kThread) return body_.varint(pools_.thread_key(text));
    if (kind == kClass) return body_.varint(pools_.class_key(text));
    if (kind == kClassLoader) return body_.varint(pools_.class_loader_key(text));
    return field ? body_.string(text) : body_.byte(kNull);
  }
  if (kind == kDouble)
    return body_.big_endian(field ? std::bit_cast<uint64_t>(std::get<double>(field->value)) : 0);

  const uint64_t absent = kind == kMilliseconds || kind == kTicks ? kNoTimespan : 0;
  const uint64_t number = field ? std::get<uint64_t>(field->value) : absent;
  if (kind == kBoolean) return body_.byte(number != 0);
  if (kind == kUnsignedByte) return body_.byte(number);
  if (kind == kInt || kind == kUnsignedInt) return body_.varint(static_cast<uint32_t>(number));
  body_.varint(kind == kMilliseconds && number != kNoTimespan ? number / 1'000'000 : number);
}

void Writer::write(const Event& event) {
  const size_t index = type_index_of(event);
  if (!match_fields(event, columns_[index])) {
    // One chunk has one layout for each type.
    commit();
    start_chunk();
    widen_type(index, event);
    match_fields(event, columns_[index]);
  }
  const uint32_t prefix = types_[index].prefix;
  body_.clear();
  body_.varint(kFirstEventId + index);
  body_.varint(event.start_ns);
  if (prefix & kHasDuration) body_.varint(event.duration_ns);
  if (prefix & kHasThread) body_.varint(pools_.thread_key(event.thread));
  if (prefix & kHasStack) body_.varint(pools_.stack_key(event.stack));
  for (size_t i = 0; i < values_.size(); ++i) encode_value(columns_[index][i].kind, values_[i]);
  uncommitted_.record(body_);

  if (header_.size + uncommitted_.size() >= limits_.chunk_bytes) {
    commit();
    start_chunk();
  }
}

void Writer::append_checkpoint(uint64_t ticks) {
  const uint64_t offset = header_.size + uncommitted_.size();
  const uint64_t previous = header_.last_checkpoint_offset;
  Encoder body;
  for (const uint64_t value :
       {kCheckpointRecord, ticks, uint64_t{0}, previous == 0 ? 0 : previous - offset}) {
    body.varint(value);
  }
  body.byte(1);  // written at a flush
  pools_.move_new_entries_to(body);
  uncommitted_.record(body);
  header_.last_checkpoint_offset = offset;
}

void Writer::commit() {
  if (uncommitted_.size() == 0 && committed_metadata_id_ != 0) return;
  const bool is_new_chunk = header_.metadata_offset == 0;
  const uint64_t ticks = now_ns();
  if (is_new_chunk || pools_.has_new_entries()) append_checkpoint(ticks);
  if (is_new_chunk || committed_metadata_id_ != metadata_id_) {
    header_.metadata_offset = header_.size + uncommitted_.size();
    uncommitted_.record(encode_metadata(types_, metadata_id_, ticks));
    committed_metadata_id_ = metadata_id_;
  }
  write_at(chunk_offsets_.back() + header_.size, uncommitted_.bytes());
  header_.size += uncommitted_.size();
  header_.start_epoch_ns = header_.start_ticks + epoch_offset_ns_;
  header_.duration_ns = ticks - header_.start_ticks;
  write_at(chunk_offsets_.back(), header_.encode());
  uncommitted_.clear();
}

void Writer::write_at(uint64_t offset, const std::string& bytes) {
  file_.seekp(static_cast<std::streamoff>(offset));
  if (!(file_ << bytes << std::flush)) fail();
}

void Writer::start_chunk() {
  if (header_.metadata_offset == 0) return;
  chunk_offsets_.push_back(chunk_offsets_.back() + header_.size);
  header_ = {.start_ticks = header_.start_ticks + header_.duration_ns};
  pools_.start_chunk();
  if (chunk_offsets_.size() > 2 && chunk_offsets_.back() + limits_.chunk_bytes > limits_.file_bytes) {
    drop_older_half();
  }
}

void Writer::drop_older_half() {
  const auto first_kept =
      std::lower_bound(chunk_offsets_.begin(), chunk_offsets_.end() - 2, chunk_offsets_.back() / 2);
  const uint64_t dropped_bytes = *first_kept;
  const std::string draft_path = path_.string() + ".tmp";
  std::fstream draft(draft_path, kReadWrite | std::ios::trunc);
  file_.seekg(static_cast<std::streamoff>(dropped_bytes));
  draft << file_.rdbuf() << std::flush;
  const bool is_whole =
      draft && static_cast<uint64_t>(draft.tellp()) == chunk_offsets_.back() - dropped_bytes;
  if (!is_whole || std::rename(draft_path.c_str(), path_.c_str()) != 0) fail();

  file_ = std::move(draft);
  chunk_offsets_.erase(chunk_offsets_.begin(), first_kept);
  for (uint64_t& offset : chunk_offsets_) offset -= dropped_bytes;
}

void trim_unfinished_commit(const std::filesystem::path& path) {
  std::error_code error;
  const uint64_t file_bytes = std::filesystem::file_size(path, error);
  std::ifstream file(path, std::ios::binary);
  const uint64_t whole_bytes = start_of_chunk(file, file_bytes);
  if (whole_bytes != 0 && whole_bytes < file_bytes) std::filesystem::resize_file(path, whole_bytes, error);
}

}  // namespace heapstress::jfr
