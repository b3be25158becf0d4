#include "tests/support/signals.h"

#include <array>
#include <utility>

#include "tests/support/check.h"

namespace unspool::test {
namespace {

std::array<const SignalCallback*, NSIG> callbacks;

void Dispatch(int signal, siginfo_t* /*info*/, void* context) {
  (*callbacks[signal])(*static_cast<ucontext_t*>(context));
}

}  // namespace

ScopedHandler::ScopedHandler(int signal, SignalCallback callback)
    : signal_(signal), callback_(std::move(callback)) {
  callbacks.at(signal) = &callback_;
  struct sigaction action = {};
  action.sa_sigaction = Dispatch;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
  CheckCall(sigaction(signal, &action, &previous_) == 0, "sigaction");
}

ScopedHandler::~ScopedHandler() { sigaction(signal_, &previous_, nullptr); }

void RunInHandler(SignalCallback callback, int signal) {
  const ScopedHandler handler(signal, std::move(callback));
  CheckCall(raise(signal) == 0, "raise");
}

ScopedAlternateStack::ScopedAlternateStack(std::span<std::byte> memory) {
  stack_t stack = {};
  stack.ss_sp = memory.data();
  stack.ss_size = memory.size();
  CheckCall(sigaltstack(&stack, &previous_) == 0, "sigaltstack");
}

ScopedAlternateStack::~ScopedAlternateStack() {
  sigaltstack(&previous_, nullptr);
}

}  // namespace unspool::test
