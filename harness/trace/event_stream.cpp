// An emitting thread copies the event's pointers and numbers, and its return addresses, into a lock-free
// queue. Whoever holds the delivery lock, the pump thread or a caller of flush, does all the rest: names,
// strings, subscribers and the file.
//
// A full queue makes the emitter wait for the pump. It must not wait for ever, because a collector may have
// stopped a thread that holds a lock the pump needs, such as malloc's. Only then are events dropped.

#include "harness/trace/event_stream.hpp"

#include <pthread.h>

#include <array>
#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <cstring>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <thread>
#include <utility>
#include <vector>

#include "harness/base/clock.hpp"
#include "harness/base/errors.hpp"
#include "harness/base/mapped_memory.hpp"
#include "harness/trace/event_types.hpp"
#include "harness/trace/frames.hpp"
#include "harness/trace/jfr/reader.hpp"
#include "harness/trace/jfr/writer.hpp"
#include "harness/trace/symbolizer.hpp"

namespace heapstress {
namespace {

// A ring of words. A producer reserves room by advancing the head, fills it, and publishes it by storing the
// record's length in its first word. The consumer waits for that word, zeroes the record and advances the
// tail, so all free room is zero.
//
// Head and tail share one atomic word. That lets the consumer move both back to the start whenever the ring
// is empty, so that a large ring costs only as many pages as its worst backlog.

uint32_t head_of(uint64_t ends) { return static_cast<uint32_t>(ends); }
uint32_t tail_of(uint64_t ends) { return static_cast<uint32_t>(ends >> 32); }
uint64_t make_ends(uint32_t head, uint32_t tail) { return uint64_t{tail} << 32 | head; }

}  // namespace

// A bounded lock-free queue of records of any length, for many producers and one consumer at a time.
class RecordQueue {
 public:
  using Record = std::span<const uint64_t>;

  // `capacity_words` is a power of two. A record takes one word more than its length.
  explicit RecordQueue(uint32_t capacity_words)
      : capacity_words_(capacity_words), memory_(capacity_words * sizeof(uint64_t)) {}

  // False if there is no room.
  bool try_push(Record record) noexcept {
    const auto length = static_cast<uint32_t>(record.size() + 1);
    uint64_t ends = ends_.load(std::memory_order_relaxed);
    do {
      if (head_of(ends) - tail_of(ends) + length > capacity_words_) return false;
    } while (!ends_.compare_exchange_weak(ends, make_ends(head_of(ends) + length, tail_of(ends))));

    uint32_t position = head_of(ends);
    for (const uint64_t value : record) word(++position) = value;
    __atomic_store_n(&word(head_of(ends)), length, __ATOMIC_RELEASE);
    return true;
  }

  // Consumes, in order, every record whose push began before the call.
  void drain(const std::function<void(Record)>& consume) {
    const uint64_t ends = ends_.load();
    for (uint32_t position = tail_of(ends); position != head_of(ends);) {
      const uint32_t length = take_record(position);
      position += length;
      ends_.fetch_add(make_ends(0, length));
      consume(taken_);
    }
    uint64_t empty = make_ends(head_of(ends), head_of(ends));
    ends_.compare_exchange_strong(empty, 0);
  }

 private:
  uint64_t& word(uint32_t position) const { return memory_.as<uint64_t>()[position & (capacity_words_ - 1)]; }

  uint32_t take_record(uint32_t position) {
    uint64_t length = 0;
    while ((length = __atomic_load_n(&word(position), __ATOMIC_ACQUIRE)) == 0) std::this_thread::yield();
    word(position) = 0;
    taken_.resize(length - 1);
    for (uint64_t& value : taken_) value = std::exchange(word(++position), 0);
    return static_cast<uint32_t>(length);
  }

  const uint32_t capacity_words_;
  MappedMemory memory_;
  std::vector<uint64_t> taken_;
  alignas(64) std::atomic<uint64_t> ends_{0};
};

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

struct EventStream::Pump {
  Pump(const std::filesystem::path& jfr_file, std::set<std::string> types, const EventQueueLimits& limits)
      : wanted_types(types.begin(), types.end()),
        max_wait_ns(limits.max_wait_ns),
        queue(limits.capacity_words),
        importer(std::move(types)) {
    if (!jfr_file.empty()) writer.emplace(jfr_file);
    std::array<uint64_t, 1> unwinder_warm_up;
    capture_stack(nullptr, unwinder_warm_up);
  }

  ~Pump() { stop(); }

  bool wants(std::string_view type) const { return wanted_types.empty() || wanted_types.contains(type); }

  void push(RecordQueue::Record record) noexcept {
    if (queue.try_push(record)) return;
    const uint64_t deadline_ns = now_ns() + max_wait_ns;
    while (!is_stuck && now_ns() < deadline_ns) {
      std::this_thread::sleep_for(1ms);
      if (queue.try_push(record)) return;
    }
    is_stuck = true;
    ++dropped;
  }

  void flush() {
    const std::lock_guard lock(delivery_mutex);
    queue.drain([this](RecordQueue::Record record) {
      if (writer || !subscribers.empty()) deliver(unpack(record));
    });
    is_stuck = false;
    announce_drops();
    use_writer([&] { writer->commit(); });
  }

  bool wait_for_stop() {
    std::unique_lock lock(stop_mutex);
    return stop_requested.wait_for(lock, kPumpInterval, [this] { return is_stopping; });
  }

  void stop() {
    {
      const std::lock_guard lock(stop_mutex);
      is_stopping = true;
    }
    stop_requested.notify_one();
    if (thread.joinable()) thread.join();
    flush();
    is_stuck = true;  // nobody will make room any more
  }

  const Event& unpack(RecordQueue::Record record) {
    QueuedHeader header;
    std::memcpy(&header, record.data(), sizeof header);
    // The last event of this type already has strings of the right size, so that nothing is allocated.
    Event& event = last_events[header.type];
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
    event.stack = record.empty() ? nullptr : symbolizer.symbolize(record);
    return event;
  }

  void announce_drops() {
    const uint64_t count = dropped - announced_drops;
    if (count == 0) return;
    announced_drops += count;
    deliver({.type = kEventsDroppedType, .start_ns = now_ns(), .fields = {{"count", count}}});
  }

  void deliver(const Event& event) {
    for (const auto& [subscription, subscriber] : subscribers) subscriber(event);
    use_writer([&] { writer->write(event); });
  }

  // The checkers go on when the disk is full; close reports it.
  template <typename Action>
  void use_writer(const Action& action) {
    try {
      if (writer) action();
    } catch (const FileError& error) {
      write_error = error.what();
      writer.reset();
    }
  }

  const std::set<std::string, std::less<>> wanted_types;
  const uint64_t max_wait_ns;
  const uint64_t epoch_offset_ns = jfr::epoch_offset_ns();
  RecordQueue queue;
  std::atomic<uint64_t> dropped = 0;
  std::atomic<bool> is_stuck = false;

  std::mutex delivery_mutex;  // guards the members of this group
  std::map<uint64_t, Subscriber> subscribers;
  uint64_t last_subscription = 0;
  std::unordered_map<const char*, Event> last_events;
  Symbolizer symbolizer;
  jfr::Reader importer;
  std::optional<jfr::Writer> writer;
  std::string write_error;
  uint64_t announced_drops = 0;

  std::mutex stop_mutex;
  std::condition_variable stop_requested;
  bool is_stopping = false;
  std::thread thread;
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
  const std::lock_guard lock(pump_->delivery_mutex);
  pump_->importer.read(jfr_file, [&](Event event) {
    event.start_ns -= pump_->epoch_offset_ns;
    pump_->deliver(event);
  });
}

uint64_t EventStream::subscribe(Subscriber subscriber) {
  const std::lock_guard lock(pump_->delivery_mutex);
  pump_->subscribers[++pump_->last_subscription] = std::move(subscriber);
  return pump_->last_subscription;
}

void EventStream::unsubscribe(uint64_t subscription) {
  const std::lock_guard lock(pump_->delivery_mutex);
  pump_->subscribers.erase(subscription);
}

void EventStream::start() {
  pump_->thread = std::thread([pump = pump_.get()] {
    name_thread("event-pump");
    while (!pump->wait_for_stop()) pump->flush();
  });
}

void EventStream::flush() { pump_->flush(); }

void EventStream::close() {
  pump_->stop();
  const std::lock_guard lock(pump_->delivery_mutex);
  pump_->writer.reset();
  if (!pump_->write_error.empty()) throw FileError(std::exchange(pump_->write_error, {}));
}

uint64_t EventStream::dropped_events() const { return pump_->dropped; }

}  // namespace heapstress
