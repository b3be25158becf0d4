#ifndef UNSPOOL_TESTS_SUPPORT_SIGNALS_H_
#define UNSPOOL_TESTS_SUPPORT_SIGNALS_H_

#include <ucontext.h>

#include <csignal>
#include <cstddef>
#include <functional>
#include <span>

namespace unspool::test {

using SignalCallback = std::function<void(ucontext_t& context)>;

// Handles a signal while it lives, on the alternate stack if there is one.
class ScopedHandler {
 public:
  ScopedHandler(int signal, SignalCallback callback);
  ScopedHandler(const ScopedHandler&) = delete;
  ScopedHandler& operator=(const ScopedHandler&) = delete;
  ~ScopedHandler();

 private:
  int signal_;
  SignalCallback callback_;
  struct sigaction previous_ = {};
};

// Raises the signal on this thread, with `callback` as its handler.
void RunInHandler(SignalCallback callback, int signal = SIGUSR1);

// Makes `memory` this thread's alternate signal stack while it lives.
class ScopedAlternateStack {
 public:
  explicit ScopedAlternateStack(std::span<std::byte> memory);
  ScopedAlternateStack(const ScopedAlternateStack&) = delete;
  ScopedAlternateStack& operator=(const ScopedAlternateStack&) = delete;
  ~ScopedAlternateStack();

 private:
  stack_t previous_ = {};
};

}  // namespace unspool::test

#endif  // UNSPOOL_TESTS_SUPPORT_SIGNALS_H_
