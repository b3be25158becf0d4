// Which of the sampler's system calls a seccomp filter lets it survive.
// Signal-safe.
#ifndef UNSPOOL_PROFILE_SAMPLER_SECCOMP_H_
#define UNSPOOL_PROFILE_SAMPLER_SECCOMP_H_

#include <cstdint>

namespace unspool::profile {

// Each includes those before it.
enum class Allowance : uint8_t {
  kNothing,
  // The socket and the ring, and POSIX timers.
  kTimers,
  // See private_descriptors.h. Also process_vm_readv.
  kPrivateThreads,
  kPerfEvents
};

// Nothing tells whether a filter kills for a call but to make it, so a child
// process does. Without a filter, none is started. Signals must be blocked.
Allowance TrySeccompFilters();

// Takes the filters that the calling thread has now to allow so much, and any
// later one to allow nothing.
void AssumeAllowance(Allowance allowance);

// Call it before the program installs a filter. The kernel's mode does not show
// one that comes on top of another.
void NoteNewSeccompFilter();

// Looks for such a filter in /proc, so it needs a descriptor.
void LookForNewSeccompFilter();

bool SeccompAllows(Allowance wanted);

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_SAMPLER_SECCOMP_H_
