#pragma once

#include <csignal>
#include <functional>

namespace heapstress {

// While one exists, code can read memory that may have been unmapped. A fault anywhere else still goes to the
// handler that was there before. There is at most one at a time.
class ReadGuard {
 public:
  ReadGuard();
  ~ReadGuard();
  ReadGuard(const ReadGuard&) = delete;
  ReadGuard& operator=(const ReadGuard&) = delete;

  // From any thread. False if `body` met such memory; it is then left without unwinding, so it must hold no
  // lock.
  bool attempt(const std::function<void()>& body) const;

 private:
  static void on_fault(int signal, siginfo_t* info, void* context);
};

}  // namespace heapstress
