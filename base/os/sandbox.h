// Whether seccomp may kill the thread for a system call. Signal-safe.
#ifndef UNSPOOL_BASE_OS_SANDBOX_H_
#define UNSPOOL_BASE_OS_SANDBOX_H_

namespace unspool {

// Whether a seccomp filter may kill this thread for a system call that it did
// not expect. It asks the kernel each time, with at most two calls of prctl.
bool IsSandboxed();

// Whether that was so when this library was loaded, as it is in a restricted
// Kubernetes pod. The loader has opened files under such filters.
bool WasSandboxedAtStart();

// Whether the program has added a filter since then, which was written for
// the program's own system calls and not for ours. It may open a file.
bool HasOwnSandbox();

// How many seccomp filters this thread has, or -1 if /proc does not say, as
// before Linux 5.9. It opens a file.
int SeccompFilterCount();

// While this is true, IsSandboxed returns false. It is for a caller that has
// tried the filters in another process, and that takes it back before one is
// added. Each library that links this file has a flag of its own.
void TrustSeccompFilters(bool is_trusted);

}  // namespace unspool

#endif  // UNSPOOL_BASE_OS_SANDBOX_H_
