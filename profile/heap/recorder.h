// Samples a process's allocations into the collector's ring. It takes no lock,
// so an allocation may interrupt another. None of these changes errno.
#ifndef UNSPOOL_PROFILE_HEAP_RECORDER_H_
#define UNSPOOL_PROFILE_HEAP_RECORDER_H_

#include <cstdint>

#include "base/address_range.h"
#include "profile/heap/hook_table.h"
#include "profile/inside/config.h"

namespace unspool::profile {

struct HeapSettings {
  Config config;
  // The mean number of bytes between samples. 1 takes every block.
  uint32_t interval;
  // 0 for none.
  int snapshot_signal;
  HeapHookTable* hooks;
  // The frames of these are left off the top of each stack.
  AddressRange own_code[2];
  // Runs a function on a stack that is not the program's, with signals blocked.
  void (*call_on_own_stack)(void (*function)(void*), void* argument);
  // Then the collector only hears that the allocator is hidden.
  bool only_forwards;
};

// Call it before any thread starts. Returns 0 or an errno value. A child of
// fork goes on with a ring of its own, and with none of its parent's blocks.
int StartHeapRecorder(const HeapSettings& given);

// These three are signal-safe, and do nothing unless it has started.

// For a child that was forked without the pthread_atfork handlers.
void RestartHeapRecorderInChild();

// Before an exec, and again if it fails. Not for a child of vfork.
void NoteExecInHeapProfile(bool is_under_way);

// For good, since a seccomp filter would not let it survive.
void AbandonHeapRecorder();

// Runs a function of ours whose allocations are not the program's. It also
// tells the collector if the program's malloc gets past the hooks.
void RunUnrecorded(void (*function)());

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_HEAP_RECORDER_H_
