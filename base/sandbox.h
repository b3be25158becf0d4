// Whether seccomp may punish a system call with death. Signal-safe.
#ifndef UNSPOOL_BASE_SANDBOX_H_
#define UNSPOOL_BASE_SANDBOX_H_

namespace unspool {

// Whether a seccomp filter may kill this thread for a system call that it did
// not expect. It asks the kernel each time, with at most two calls of prctl.
bool IsSandboxed();

// How many seccomp filters this thread has, or -1 if /proc does not say, as
// before Linux 5.9. It opens a file.
int SeccompFilterCount();

// While this is true, IsSandboxed returns false. It is for a caller that has
// tried the filters in another process, and that takes it back before one is
// added. Each library that links this file has a flag of its own.
void TrustSeccompFilters(bool is_trusted);

}  // namespace unspool

#endif  // UNSPOOL_BASE_SANDBOX_H_
