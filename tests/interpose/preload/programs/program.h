// Small programs that know nothing of unspool. Each prints what it observes,
// and must print the same alone, under unspool run and under unspool record.
#ifndef UNSPOOL_TESTS_INTERPOSE_PRELOAD_PROGRAMS_PROGRAM_H_
#define UNSPOOL_TESTS_INTERPOSE_PRELOAD_PROGRAMS_PROGRAM_H_

#include <sys/types.h>

#include <csignal>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "tests/crash/scenarios/scenario.h"
#include "tests/profile/workloads/spin.h"

namespace unspool::test {

// Long enough for a hundred samples at the rate of the tests.
inline void Work() { Spin(20000); }

// Signal-safe.
void Show(const char* label, int64_t value);

// Waits for it, and shows its status.
void ShowChild(pid_t child);

// The line of /proc/self/status that starts with `field`.
std::string StatusLine(const std::string& field);

// Descriptors, signal actions, the mask and the alternate stack.
void ShowState();

void Handle(int signal, void (*handler)(int), int flags = 0);
uint64_t BlockedSignals();
void BlockAllSignals();
// Unlike libc's call, this can block libc's own signals.
void SetRawMask(uint64_t mask);

// A stack with a pattern below it, to show whether anything wrote past its end.
class WatchedStack {
 public:
  explicit WatchedStack(size_t size);

  stack_t description() const { return {bytes_.data(), 0, bytes_.size()}; }
  bool Contains(const void* address) const;
  // From the top down to the lowest byte that has changed.
  size_t UsedSize() const;
  bool WasOverrun() const { return UsedSize() > bytes_.size(); }

 private:
  std::span<char> bytes_;
};

}  // namespace unspool::test

// A scenario that ends by showing the state of the process.
#define PROGRAM(name)             \
  static void name##Body();       \
  SCENARIO(name) {                \
    name##Body();                 \
    ::unspool::test::ShowState(); \
  }                               \
  static void name##Body()

#endif  // UNSPOOL_TESTS_INTERPOSE_PRELOAD_PROGRAMS_PROGRAM_H_
