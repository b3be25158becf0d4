#ifndef UNSPOOL_TESTS_SUPPORT_FIBER_H_
#define UNSPOOL_TESTS_SUPPORT_FIBER_H_

#include <ucontext.h>
#include <unspool/unspool.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>

namespace unspool::test {

// Zeroed memory with an inaccessible page on each side.
class GuardedMemory {
 public:
  explicit GuardedMemory(size_t size = size_t{256} * 1024);
  GuardedMemory(const GuardedMemory&) = delete;
  GuardedMemory& operator=(const GuardedMemory&) = delete;
  ~GuardedMemory();

  std::span<std::byte> bytes() const { return bytes_; }
  std::span<uintptr_t> words() const;
  uintptr_t begin() const;
  uintptr_t end() const { return begin() + bytes_.size(); }
  bool Contains(uintptr_t address) const {
    return address >= begin() && address < end();
  }

  // As mprotect.
  void Protect(int protection) const;

 private:
  std::span<std::byte> bytes_;
};

// A makecontext fiber. It may be dropped while it is parked.
class Fiber {
 public:
  Fiber(std::span<std::byte> stack, std::function<void(Fiber&)> body);
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;
  ~Fiber() = default;

  // Runs the body until it parks or returns.
  void Resume();
  void Park();

  // What Park saved.
  const ucontext_t& context() const { return context_; }
  unspool_registers registers() const;

 private:
  static void Start();

  std::function<void(Fiber&)> body_;
  ucontext_t context_ = {};
  ucontext_t resumer_ = {};
};

}  // namespace unspool::test

#endif  // UNSPOOL_TESTS_SUPPORT_FIBER_H_
