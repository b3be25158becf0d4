#ifndef UNSPOOL_TESTS_SUPPORT_SYSTEM_CALLS_H_
#define UNSPOOL_TESTS_SUPPORT_SYSTEM_CALLS_H_

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace unspool::test {

using SystemCalls = std::vector<uint64_t>;

struct WatchedRun {
  // As WaitFor words it.
  std::string outcome;
  // The numbers of the system calls in each window.
  std::vector<SystemCalls> windows;
};

// Runs `body` in a child under ptrace, which the child cannot tell from a free
// run as it could a seccomp filter. The caller must have no other child.
WatchedRun WatchSystemCalls(const std::function<int()>& body);

// `body` calls this once it is set up, and before it starts a thread.
void StartBeingWatched();

// Mark a window on the calling thread. One may be open at a time. Signal-safe.
void OpenWindow();
void CloseWindow();

}  // namespace unspool::test

#endif  // UNSPOOL_TESTS_SUPPORT_SYSTEM_CALLS_H_
