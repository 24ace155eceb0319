// An emitting thread copies the event's pointers and numbers, and its return addresses, into a lock-free
// queue. Whoever holds the delivery lock, the pump thread or a caller of flush, does all the rest: names,
// strings, subscribers and the file.
//
// A full queue makes the emitter wait for the pump. It must not wait for ever, because a collector may have
// stopped a thread that holds a lock the pump needs, such as malloc's. Only then are events dropped.
#include "harness/trace/event_stream.hpp"

#include <pthread.h>

#include <array>
#include <condition_variable>
#include <cstring>
#include <map>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

#include "harness/base/clock.hpp"
#include "harness/base/errors.hpp"
#include "harness/trace/event_types.hpp"
#include "harness/trace/frames.hpp"
#include "harness/trace/jfr/reader.hpp"
#include "harness/trace/jfr/writer.hpp"
#include "harness/trace/record_queue.hpp"
#include "harness/trace/symbolizer.hpp"

namespace heapstress {
namespace {

using namespace std::chrono_literals;

constexpr auto kPumpInterval = 20ms;
constexpr uint32_t kMaxEventFields = 40;

struct QueuedHeader {
  const char* type;
  const char* thread;
  uint64_t start_ns;
  uint64_t duration_ns;
  uint64_t field_count;
};

// A record is a header, the fields, and then the return addresses.
constexpr size_t kHeaderWords = sizeof(QueuedHeader) / sizeof(uint64_t);
constexpr size_t kFieldWords = sizeof(hs_field) / sizeof(uint64_t);
constexpr size_t kMaxRecordWords = kHeaderWords + kMaxEventFields * kFieldWords + kMaxStackDepth;

thread_local const char* current_thread_name = "unnamed";

// Queued events outlive their thread, so names last as long as the process.
const char* lasting_thread_name(const std::string& name) {
  static std::mutex mutex;
  static auto& names = *new std::set<std::string>;
  const std::lock_guard lock(mutex);
  return names.insert(name).first->c_str();
}

void assign_field(EventField& target, const hs_field& field) {
  target.name = field.name ? field.name : "";
  if (field.text != nullptr) {
    target.value = field.text;
  } else {
    target.value = field.number;
  }
}

}  // namespace

class EventStream::Pump {
 public:
  Pump(const std::filesystem::path& jfr_file, std::set<std::string> wanted_types,
       const EventQueueLimits& limits)
      : wanted_types_(wanted_types.begin(), wanted_types.end()),
        max_wait_ns_(limits.max_wait_ns),
        queue_(limits.capacity_words),
        importer_(std::move(wanted_types)) {
    if (!jfr_file.empty()) writer_.emplace(jfr_file);
    std::array<uint64_t, 1> unwinder_warm_up;
    capture_stack(nullptr, unwinder_warm_up);
  }

  void start() {
    thread_ = std::thread([this] { run(); });
  }

  ~Pump() { stop(); }

  bool wants(std::string_view type) const { return wanted_types_.empty() || wanted_types_.contains(type); }

  void push(RecordQueue::Record record) noexcept {
    if (queue_.try_push(record)) return;
    const uint64_t deadline_ns = now_ns() + max_wait_ns_;
    while (!is_stuck_ && now_ns() < deadline_ns) {
      std::this_thread::sleep_for(1ms);
      if (queue_.try_push(record)) return;
    }
    is_stuck_ = true;
    ++dropped_;
  }

  void import_recording(const std::filesystem::path& jfr_file) {
    const std::lock_guard lock(delivery_mutex_);
    importer_.read(jfr_file, [&](Event event) {
      event.start_ns -= epoch_offset_ns_;
      deliver(event);
    });
  }

  uint64_t subscribe(Subscriber subscriber) {
    const std::lock_guard lock(delivery_mutex_);
    subscribers_[++last_subscription_] = std::move(subscriber);
    return last_subscription_;
  }

  void unsubscribe(uint64_t subscription) {
    const std::lock_guard lock(delivery_mutex_);
    subscribers_.erase(subscription);
  }

  void flush() {
    const std::lock_guard lock(delivery_mutex_);
    queue_.drain([this](RecordQueue::Record record) {
      if (writer_ || !subscribers_.empty()) deliver(unpack(record));
    });
    is_stuck_ = false;
    announce_drops();
    use_writer([](jfr::Writer& writer) { writer.commit(); });
  }

  void close() {
    stop();
    const std::lock_guard lock(delivery_mutex_);
    writer_.reset();
    if (!write_error_.empty()) throw FileError(std::exchange(write_error_, {}));
  }

  uint64_t dropped() const { return dropped_; }

 private:
  void run() {
    name_thread("event-pump");
    while (!wait_for_stop()) flush();
  }

  bool wait_for_stop() {
    std::unique_lock lock(stop_mutex_);
    return stop_requested_.wait_for(lock, kPumpInterval, [this] { return is_stopping_; });
  }

  void stop() {
    {
      const std::lock_guard lock(stop_mutex_);
      is_stopping_ = true;
    }
    stop_requested_.notify_one();
    if (thread_.joinable()) thread_.join();
    flush();
    is_stuck_ = true;  // nobody will make room any more
  }

  const Event& unpack(RecordQueue::Record record) {
    QueuedHeader header;
    std::memcpy(&header, record.data(), sizeof header);
    // The last event of this type already has strings of the right size, so that nothing is allocated.
    Event& event = last_events_[header.type];
    event.type = header.type;
    event.thread = header.thread;
    event.start_ns = header.start_ns;
    event.duration_ns = header.duration_ns;
    event.fields.resize(header.field_count);
    record = record.subspan(kHeaderWords);
    for (EventField& target : event.fields) {
      hs_field field;
      std::memcpy(&field, record.data(), sizeof field);
      assign_field(target, field);
      record = record.subspan(kFieldWords);
    }
    event.stack = record.empty() ? nullptr : symbolizer_.symbolize(record);
    return event;
  }

  void announce_drops() {
    const uint64_t count = dropped_ - announced_drops_;
    if (count == 0) return;
    announced_drops_ += count;
    deliver({.type = kEventsDroppedType, .start_ns = now_ns(), .fields = {{"count", count}}});
  }

  void deliver(const Event& event) {
    for (const auto& [subscription, subscriber] : subscribers_) subscriber(event);
    use_writer([&](jfr::Writer& writer) { writer.write(event); });
  }

  // The checkers go on when the disk is full; close reports it.
  template <typename Action>
  void use_writer(const Action& action) {
    try {
      if (writer_) action(*writer_);
    } catch (const FileError& error) {
      write_error_ = error.what();
      writer_.reset();
    }
  }

  const std::set<std::string, std::less<>> wanted_types_;
  const uint64_t max_wait_ns_;
  const uint64_t epoch_offset_ns_ = jfr::epoch_offset_ns();
  RecordQueue queue_;
  std::atomic<uint64_t> dropped_ = 0;
  std::atomic<bool> is_stuck_ = false;

  std::mutex delivery_mutex_;  // guards the members of this group
  std::map<uint64_t, Subscriber> subscribers_;
  uint64_t last_subscription_ = 0;
  std::unordered_map<const char*, Event> last_events_;
  Symbolizer symbolizer_;
  jfr::Reader importer_;
  std::optional<jfr::Writer> writer_;
  std::string write_error_;
  uint64_t announced_drops_ = 0;

  std::mutex stop_mutex_;
  std::condition_variable stop_requested_;
  bool is_stopping_ = false;
  std::thread thread_;
};

EventStream::EventStream(const std::filesystem::path& jfr_file, std::set<std::string> wanted_types,
                         const EventQueueLimits& limits)
    : pump_(std::make_unique<Pump>(jfr_file, std::move(wanted_types), limits)) {}

EventStream::~EventStream() = default;

void EventStream::name_thread(const std::string& name) {
  constexpr size_t kMaxSystemNameBytes = 15;
  current_thread_name = lasting_thread_name(name);
  pthread_setname_np(pthread_self(), name.substr(0, kMaxSystemNameBytes).c_str());
}

bool EventStream::wants(const char* type) const { return pump_->wants(type); }

[[gnu::noinline]] void EventStream::emit(const hs_event& event) noexcept {
  const std::string_view type = event.type;
  if (!pump_->wants(type)) return;
  const QueuedHeader header{event.type, current_thread_name, event.start_ns != 0 ? event.start_ns : now_ns(),
                            event.duration_ns, std::min(event.field_count, kMaxEventFields)};
  std::array<uint64_t, kMaxRecordWords> record;
  std::memcpy(record.data(), &header, sizeof header);
  size_t words = kHeaderWords;
  for (size_t i = 0; i < header.field_count; ++i, words += kFieldWords) {
    std::memcpy(&record[words], &event.fields[i], sizeof(hs_field));
  }
  if (event_type_has_stack(type)) {
    words += capture_stack(__builtin_return_address(0), std::span(record).subspan(words, kMaxStackDepth));
  }
  pump_->push(std::span(record).first(words));
}

void EventStream::import_recording(const std::filesystem::path& jfr_file) {
  pump_->import_recording(jfr_file);
}

uint64_t EventStream::subscribe(Subscriber subscriber) { return pump_->subscribe(std::move(subscriber)); }

void EventStream::unsubscribe(uint64_t subscription) { pump_->unsubscribe(subscription); }

void EventStream::start() { pump_->start(); }

void EventStream::flush() { pump_->flush(); }

void EventStream::close() { pump_->close(); }

uint64_t EventStream::dropped_events() const { return pump_->dropped(); }

}  // namespace heapstress
