// Counts the memory that a symbolizer holds against its limit.
#ifndef UNSPOOL_SYMBOLIZE_BUDGET_H_
#define UNSPOOL_SYMBOLIZE_BUDGET_H_

#include <cstddef>
#include <functional>
#include <utility>

#include "symbolize/status.h"

namespace unspool::symbolize {

class Budget {
 public:
  // `evict` frees something and returns true, or has nothing left to free.
  Budget(size_t limit, std::function<bool()> evict)
      : limit_(limit), evict_(std::move(evict)) {}

  size_t used() const { return used_; }

  // Evicts until `size` more bytes fit, or fails.
  Status MakeRoom(size_t size) {
    while (size > limit_ || used_ > limit_ - size) {
      if (size > limit_ || !evict_()) {
        return Status("it does not fit the memory limit of " +
                      std::to_string(limit_) + " bytes");
      }
    }
    return {};
  }

 private:
  friend class Charge;

  size_t limit_;
  size_t used_ = 0;
  std::function<bool()> evict_;
};

// Bytes that count as used while this lives.
class Charge {
 public:
  Charge() = default;
  Charge(Budget& budget, size_t size) : budget_(&budget), size_(size) {
    budget_->used_ += size;
  }
  Charge(Charge&& other) noexcept { *this = std::move(other); }
  Charge& operator=(Charge&& other) noexcept {
    std::swap(budget_, other.budget_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~Charge() {
    if (budget_ != nullptr) budget_->used_ -= size_;
  }

 private:
  Budget* budget_ = nullptr;
  size_t size_ = 0;
};

}  // namespace unspool::symbolize

#endif  // UNSPOOL_SYMBOLIZE_BUDGET_H_
