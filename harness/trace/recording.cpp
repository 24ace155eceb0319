#include "harness/trace/recording.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <mutex>

#include "harness/trace/event_types.hpp"

namespace heapstress {

struct RecordedEvents {
  std::mutex mutex;
  std::vector<Event> events;
  uint64_t lost = 0;
};

namespace {

std::string full_type_name(const std::string& type) {
  return type.find('.') == std::string::npos ? "jdk." + type : type;
}

std::string place_of(const SourcePlace& where) { return fmt::format("{}:{}", where.file, where.line); }

}  // namespace

Recording::Recording(EventStream& stream, std::function<void()> flush,
                     std::function<void(const std::string&)> enable)
    : stream_(stream),
      flush_(std::move(flush)),
      enable_(std::move(enable)),
      recorded_(std::make_unique<RecordedEvents>()) {}

Recording::~Recording() { stream_.unsubscribe(subscription_); }

Recording& Recording::enable(const std::string& type) {
  if (subscription_ != 0) throw EventAssertionFailure("enable " + type + " before the recording starts");
  const std::string name = full_type_name(type);
  if (!stream_.wants(name.c_str())) throw EventAssertionFailure("this run does not collect " + name);
  if (enable_) enable_(name);
  types_.insert(name);
  return *this;
}

void Recording::start() {
  if (types_.empty()) throw EventAssertionFailure("the recording has no event type enabled");
  stream_.unsubscribe(subscription_);
  flush_();
  recorded_ = std::make_unique<RecordedEvents>();
  subscription_ = stream_.subscribe([this](const Event& event) {
    const std::lock_guard lock(recorded_->mutex);
    if (event.type == kEventsDroppedType) recorded_->lost += event.number("count");
    if (!types_.contains(event.type)) return;
    if (recorded_->events.size() < kMaxEvents) {
      recorded_->events.push_back(event);
    } else {
      ++recorded_->lost;
    }
  });
}

std::vector<Event> Recording::stop() {
  if (subscription_ == 0) throw EventAssertionFailure("the recording is not running");
  flush_();
  stream_.unsubscribe(subscription_);
  subscription_ = 0;
  return read();
}

std::vector<Event> Recording::read(const std::string& type) {
  const std::string name = full_type_name(type);
  if (!type.empty() && !types_.contains(name)) throw EventAssertionFailure(name + " was not enabled");
  if (subscription_ != 0) flush_();

  const std::lock_guard lock(recorded_->mutex);
  if (recorded_->lost != 0) {
    throw EventAssertionFailure(
        fmt::format("the recording lost {} events; it holds at most {}", recorded_->lost, kMaxEvents));
  }
  std::vector<Event> events;
  std::ranges::copy_if(recorded_->events, std::back_inserter(events),
                       [&](const Event& event) { return type.empty() || event.type == name; });
  return events;
}

FieldAssertion::FieldAssertion(const Event& event, const std::string& field, const SourcePlace& where)
    : subject_(fmt::format("{}: {} of {}", place_of(where), field, event.type)) {
  const auto found = std::ranges::find(event.fields, field, &EventField::name);
  if (found == event.fields.end()) throw EventAssertionFailure(subject_ + " is missing");
  value_ = found->value;
}

const FieldAssertion& FieldAssertion::require(bool holds, const std::string& expectation) const {
  if (holds) return *this;
  const std::string actual = std::visit([](const auto& value) { return fmt::format("{}", value); }, value_);
  throw EventAssertionFailure(fmt::format("{} is {}, but should be {}", subject_, actual, expectation));
}

uint64_t FieldAssertion::number() const {
  require(std::holds_alternative<uint64_t>(value_), "a whole number");
  return std::get<uint64_t>(value_);
}

const FieldAssertion& FieldAssertion::equals(uint64_t expected) const {
  return require(number() == expected, std::to_string(expected));
}

const FieldAssertion& FieldAssertion::equals(const std::string& expected) const {
  return is_one_of({expected});
}

const FieldAssertion& FieldAssertion::differs_from(uint64_t unexpected) const {
  return require(number() != unexpected, fmt::format("anything but {}", unexpected));
}

const FieldAssertion& FieldAssertion::at_least(int64_t lowest) const {
  return require(static_cast<int64_t>(number()) >= lowest, fmt::format("at least {}", lowest));
}

const FieldAssertion& FieldAssertion::at_most(int64_t highest) const {
  return require(static_cast<int64_t>(number()) <= highest, fmt::format("at most {}", highest));
}

const FieldAssertion& FieldAssertion::is_one_of(const std::vector<std::string>& allowed) const {
  const std::string* text = std::get_if<std::string>(&value_);
  return require(text != nullptr && std::ranges::find(allowed, *text) != allowed.end(),
                 fmt::format("'{}'", fmt::join(allowed, "' or '")));
}

FieldAssertion assert_field(const Event& event, const std::string& field, const SourcePlace& where) {
  return {event, field, where};
}

void assert_stack(const Event& event, const std::vector<std::string>& frames, FrameGaps gaps,
                  const SourcePlace& where) {
  if (event.stack && stack_matches(*event.stack, frames, gaps)) return;
  std::string message = fmt::format("{}: the stack of {} should have [{}], but is{}", place_of(where),
                                    event.type, fmt::join(frames, ", "), event.stack ? ":" : " missing");
  if (event.stack) {
    for (const Frame& frame : *event.stack) message += "\n  at " + frame.function;
  }
  throw EventAssertionFailure(message);
}

}  // namespace heapstress
