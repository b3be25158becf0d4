// A hash of a few words, for fingerprints and table slots. Signal-safe.
#ifndef UNSPOOL_BASE_HASH_H_
#define UNSPOOL_BASE_HASH_H_

#include <cstdint>
#include <initializer_list>

namespace unspool {

inline constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;

constexpr uint64_t HashWords(std::initializer_list<uint64_t> words) {
  uint64_t hash = kGoldenRatio;
  for (const uint64_t word : words) {
    hash = (hash ^ word) * kGoldenRatio;
    hash ^= hash >> 32;
  }
  return hash;
}

}  // namespace unspool

#endif  // UNSPOOL_BASE_HASH_H_
