// Where glibc is, and whether its abort is running. Signal-safe.
#ifndef UNSPOOL_CRASH_HANDLER_LIBC_ABORT_H_
#define UNSPOOL_CRASH_HANDLER_LIBC_ABORT_H_

#include <csignal>
#include <cstdint>

namespace unspool::crash {

uint64_t AddressInLibc();

// In a static program, that is the whole program.
bool IsInLibc(uint64_t address);

// Whether abort raised the signal. It ends the process whatever a handler does,
// which raise(SIGABRT) does not.
bool IsRaisedByAbort(const siginfo_t& info, const void* context);

}  // namespace unspool::crash

#endif  // UNSPOOL_CRASH_HANDLER_LIBC_ABORT_H_
