// AArch64 cannot single-step itself, so this stops at each instruction in turn.
#ifndef UNSPOOL_TESTS_AARCH64_BREAKPOINTS_H_
#define UNSPOOL_TESTS_AARCH64_BREAKPOINTS_H_

#include <ucontext.h>

#include <cstdint>
#include <functional>
#include <span>

namespace unspool::test {

// Runs `workload` once for each instruction of `code`, and calls `visit` if
// that one is reached, the first time. Returns how many were.
int StopAtEachInstruction(std::span<uint32_t> code,
                          const std::function<void()>& workload,
                          const std::function<void(ucontext_t&)>& visit);

// Makes `code` executable and writable, and its changes seen.
void Publish(std::span<uint32_t> code);

}  // namespace unspool::test

#endif  // UNSPOOL_TESTS_AARCH64_BREAKPOINTS_H_
