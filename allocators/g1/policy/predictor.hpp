#pragma once

#include <cmath>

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

}  // namespace heapstress::g1
