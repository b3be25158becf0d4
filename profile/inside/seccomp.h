// Which of the sampler's system calls a seccomp filter lets it survive.
// Signal-safe.
#ifndef UNSPOOL_PROFILE_INSIDE_SECCOMP_H_
#define UNSPOOL_PROFILE_INSIDE_SECCOMP_H_

#include <cstdint>

namespace unspool::profile {

// Each includes those before it.
enum class Allowance : uint8_t {
  kNothing,
  // What gives a new thread its alternate stack.
  kAlternateStacks,
  // What a sample needs, and POSIX timers. A filter that nobody has tried is
  // taken to allow so much.
  kTimers,
  // The socket and the ring of a new process.
  kRing,
  // See private_descriptors.h. Also process_vm_readv, and trying a filter.
  kPrivateThreads,
  kPerfEvents
};

// The only way to learn whether a filter kills for a call is to make the call,
// so a child process does that. Without a filter, none is started. Signals must
// be blocked.
Allowance TrySeccompFilters();

// Takes the filters that the calling thread has now to allow so much.
void AssumeAllowance(Allowance allowance);

// The system call that installs a filter: prctl or seccomp.
struct FilterCall {
  long number;
  long operation;
  long mode_or_flags;
  long program;
};

// Call it before the program makes that call. The kernel's mode does not show a
// filter that comes on top of another.
void TryNewSeccompFilter(const FilterCall& call);

// Looks in /proc for a filter that came unannounced, so it needs a descriptor.
void LookForNewSeccompFilter();

bool SeccompAllows(Allowance wanted);

// Whether that holds for every thread, also once the filter that has just been
// tried is installed.
bool TriedFiltersAllow(Allowance wanted);

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_INSIDE_SECCOMP_H_
