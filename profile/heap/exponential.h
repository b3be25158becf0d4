// Draws from the exponential distribution. Signal-safe.
//
// It uses integers alone, since the program can see the floating-point flags.
#ifndef UNSPOOL_PROFILE_HEAP_EXPONENTIAL_H_
#define UNSPOOL_PROFILE_HEAP_EXPONENTIAL_H_

#include <bit>
#include <cstdint>

namespace unspool::profile {

// `mean` times -ln(u), rounded down, where u is `random` as a share of 2^64.
inline uint64_t Exponential(uint64_t random, uint32_t mean) {
  using Wide = unsigned __int128;
  constexpr int kFractionBits = 24;
  // ln(2) * 2^32.
  constexpr uint64_t kLn2 = 2977044472;
  const int zeros = std::countl_zero(random | 1);
  // From 1 to 2, with 63 bits of fraction. Squaring doubles its logarithm, and
  // so shows the next binary digit of that.
  uint64_t mantissa = (random | 1) << zeros;
  uint64_t fraction = 0;
  for (int i = 0; i < kFractionBits; ++i) {
    const Wide square = Wide{mantissa} * mantissa;
    const auto digit = static_cast<uint64_t>(square >> 127);
    fraction = fraction * 2 + digit;
    mantissa = static_cast<uint64_t>(square >> (63 + digit));
  }
  const uint64_t minus_log2 =
      (static_cast<uint64_t>(zeros + 1) << kFractionBits) - fraction;
  return static_cast<uint64_t>(Wide{minus_log2 * kLn2} * mean >>
                               (kFractionBits + 32));
}

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_HEAP_EXPONENTIAL_H_
