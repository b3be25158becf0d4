// The places that a search has been to. Signal-safe.
#ifndef UNSPOOL_ANALYSIS_X86_64_VISITED_SET_H_
#define UNSPOOL_ANALYSIS_X86_64_VISITED_SET_H_

#include <bitset>
#include <cstddef>
#include <cstdint>

namespace unspool::cpu {

// A Bloom filter. A false hit costs the search a path, never its correctness.
template <size_t kBits>
class VisitedSet {
 public:
  // `origin` is where the search starts, so that collisions do not depend on
  // where the code is loaded.
  explicit VisitedSet(uint64_t origin) : origin_(origin) {}

  // Returns whether the address is new.
  bool Insert(uint64_t address) {
    uint64_t hash = (address - origin_) * 0x9e3779b97f4a7c15;
    hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93;
    bool is_new = false;
    for (int shift : {52, 40, 28}) {
      const size_t bit = (hash >> shift) % kBits;
      is_new |= !bits_[bit];
      bits_[bit] = true;
    }
    return is_new;
  }

 private:
  uint64_t origin_;
  std::bitset<kBits> bits_;
};

}  // namespace unspool::cpu

#endif  // UNSPOOL_ANALYSIS_X86_64_VISITED_SET_H_
