// Where glibc is, and what its abort leaves to be seen. Signal-safe.
#ifndef UNSPOOL_CRASH_LIBC_ABORT_H_
#define UNSPOOL_CRASH_LIBC_ABORT_H_

#include <csignal>
#include <cstdint>
#include <span>
#include <string_view>

namespace unspool::crash {

// In a static program, that is the whole program.
bool IsInLibc(uint64_t address);

// Whether abort raised the signal. It ends the process whatever a handler does,
// which raise(SIGABRT) does not.
bool IsRaisedByAbort(const siginfo_t& info, const void* context);

// What a failed assertion or one of glibc's own checks last printed, or "".
std::string_view AbortMessage(std::span<char> storage);

}  // namespace unspool::crash

#endif  // UNSPOOL_CRASH_LIBC_ABORT_H_
