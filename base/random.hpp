#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numbers>

namespace prorata {

// SplitMix64. The standard distributions differ between libraries, and layouts, checksum weights and
// simulations must come out the same everywhere.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  std::uint64_t next() {
    std::uint64_t bits = state_ += increment;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  }

  void skip(std::uint64_t count) { state_ += count * increment; }  // as that many calls of next() would

  double uniform() { return static_cast<double>(next() >> 11) * 0x1p-53; }  // in [0, 1)
  double uniform(double low, double high) { return low + ((high - low) * uniform()); }
  std::size_t below(std::size_t bound) { return next() % bound; }
  std::size_t between(std::size_t low, std::size_t high) { return low + below(high - low + 1); }
  bool chance(double probability) { return uniform() < probability; }

  double exponential(double mean) { return -mean * std::log(1 - uniform()); }

  double gaussian() {
    const double radius = std::sqrt(-2 * std::log(1 - uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }

 private:
  static constexpr std::uint64_t increment = 0x9e3779b97f4a7c15;

  std::uint64_t state_;
};

}  // namespace prorata
