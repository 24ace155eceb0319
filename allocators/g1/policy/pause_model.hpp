#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>

namespace heapstress::g1 {

/// Guesses the next value of a series from a decaying average and variance, erring on the high side.
class Predictor {
 public:
  /// The first sample replaces the guess.
  explicit Predictor(double guess) : average_(guess) {}

  void add(double sample) {
    const double weight = samples_++ == 0 ? 1 : kWeightOfNewest;
    const double error = sample - average_;
    average_ += weight * error;
    variance_ = (1 - weight) * (variance_ + weight * error * error);
  }

  double predict() const { return average_ + std::sqrt(variance_); }
  unsigned long samples() const { return samples_; }

 private:
  static constexpr double kWeightOfNewest = 0.3;

  double average_;
  double variance_ = 0;
  unsigned long samples_ = 0;
};

/// What one evacuation pause had to do.
struct PauseWork {
  size_t eden_bytes = 0, survivor_bytes = 0;
  size_t live_eden_bytes = 0, live_survivor_bytes = 0;
  size_t copied_bytes = 0;
  size_t logged_cards = 0;   // dirty when the pause began
  size_t scanned_cards = 0;  // those, and the remembered sets' cards
};

/// Elapsed time, not the sum over workers.
struct PauseDurations {
  uint64_t total_ns = 0, copying_ns = 0, card_scanning_ns = 0;
};

/// A pause takes a fixed time, plus a time for each card scanned, plus a time for each byte copied.
class PauseModel {
 public:
  void learn_survival(const PauseWork& work) {
    add_ratio(eden_survival_, work.live_eden_bytes, work.eden_bytes, 1);
    add_ratio(survivor_survival_, work.live_survivor_bytes, work.survivor_bytes, 1);
    add_ratio(cards_per_eden_byte_, work.logged_cards, work.eden_bytes, 1);
  }

  void learn_costs(const PauseWork& work, const PauseDurations& durations) {
    // With little work the time is all overhead, and would make each unit look dear.
    constexpr size_t kTellingBytes = 128 << 10, kTellingCards = 128;
    add_ratio(ns_per_byte_, durations.copying_ns, work.copied_bytes, kTellingBytes);
    add_ratio(ns_per_card_, durations.card_scanning_ns, work.scanned_cards, kTellingCards);
    fixed_ns_.add(durations.total_ns -
                  std::min(durations.total_ns, durations.copying_ns + durations.card_scanning_ns));
  }

  double surviving_bytes(double eden_bytes, double survivor_bytes) const {
    return eden_bytes * std::min(1.0, eden_survival_.predict()) +
           survivor_bytes * std::min(1.0, survivor_survival_.predict());
  }
  double work_ns(double copied_bytes, double cards) const {
    return copied_bytes * ns_per_byte_.predict() + cards * ns_per_card_.predict();
  }
  double young_pause_ns(double eden_bytes, double survivor_bytes) const {
    return fixed_ns_.predict() +
           work_ns(surviving_bytes(eden_bytes, survivor_bytes), eden_bytes * cards_per_eden_byte_.predict());
  }

 private:
  static void add_ratio(Predictor& predictor, double amount, size_t units, size_t least_units) {
    if (units >= least_units) predictor.add(amount / static_cast<double>(units));
  }

  Predictor eden_survival_{1}, survivor_survival_{1}, cards_per_eden_byte_{0};
  Predictor fixed_ns_{200'000}, ns_per_byte_{1}, ns_per_card_{200};
};

}  // namespace heapstress::g1
