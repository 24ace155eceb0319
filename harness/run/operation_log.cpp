#include "harness/run/operation_log.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <fstream>
#include <utility>

#include "harness/base/errors.hpp"
#include "harness/base/files.hpp"
#include "harness/model/model_json.hpp"

namespace heapstress {

struct OperationLog::Contents {
  uint64_t count;
  Operation operations[kCapacity];
};

OperationLog::OperationLog(const std::filesystem::path& case_folder, const CaseSpec& planned,
                           bool can_hold_cycles)
    : can_hold_cycles_(can_hold_cycles) {
  write_file(case_folder / kPlanFileName, encode_json_text(planned));
  const auto path = case_folder / kFileName;
  const int file = open(path.c_str(), O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
  void* mapping = MAP_FAILED;
  if (file >= 0 && ftruncate(file, sizeof(Contents)) == 0) {
    mapping = mmap(nullptr, sizeof(Contents), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  }
  const std::string cause = std::strerror(errno);
  if (file >= 0) close(file);
  if (mapping == MAP_FAILED) throw FileError(fmt::format("cannot write {}: {}", path.string(), cause));
  contents_ = static_cast<Contents*>(mapping);
}

OperationLog::~OperationLog() { munmap(contents_, sizeof(Contents)); }

void OperationLog::append(const Operation& operation) {
  if (contents_->count < kCapacity) contents_->operations[contents_->count] = operation;
  ++contents_->count;
  written_bytes_.store(std::min(contents_->count, kCapacity) * sizeof(Operation), std::memory_order_relaxed);
}

void OperationLog::note_effects(OpCode done, uint16_t thread, const hs_stats& now) {
  const hs_stats before = std::exchange(known_, now);
  const auto note = [&](uint32_t kind) { append({OpCode::kCollected, {kind}, thread}); };
  using enum OpCode;
  if (is_allocation(done) || done == kDefineClass || done == kSetWeak || done == kSetEphemeron ||
      done == kAddFinalizer) {
    if (now.young + now.mixed > before.young + before.mixed) note(HS_COLLECT_YOUNG);
    if (now.full > before.full) note(HS_COLLECT_FULL);
  }
  if (now.cycles_started > before.cycles_started && done != OpCode::kRunTo) note(HS_COLLECT_CYCLE);
  // With the cycle over, this does nothing. It takes the place of the steps once they are removed.
  if (can_hold_cycles_ && done == OpCode::kStep && now.marking_cycles > before.marking_cycles) {
    append({OpCode::kFinishCycle});
  }
}

std::optional<Script> OperationLog::read(const std::filesystem::path& case_folder) {
  std::ifstream file(case_folder / kFileName, std::ios::binary);
  uint64_t count = 0;
  if (!file.read(reinterpret_cast<char*>(&count), sizeof count) || count > kCapacity) return std::nullopt;
  Script script(count);
  file.read(reinterpret_cast<char*>(script.data()), static_cast<std::streamsize>(count * sizeof(Operation)));
  return script;
}

}  // namespace heapstress
