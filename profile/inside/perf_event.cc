#include "profile/inside/perf_event.h"

#include <fcntl.h>

#include <cerrno>

#include "base/auxv.h"
#include "base/os/file.h"
#include "base/syscall.h"
#include "profile/inside/private_descriptors.h"
#include "profile/inside/seccomp.h"

namespace unspool::profile {
namespace {

// The kernel's header, and one page of records.
size_t EventMappingSize() { return 2 * AuxiliaryValue(AT_PAGESZ); }

// Returns the address of the mapping, or -errno.
int64_t OpenAndMap(const perf_event_attr& attributes, uint32_t thread,
                   int signal, int sample_limit) {
  LookForNewSeccompFilter();
  if (!SeccompAllows(Allowance::kPerfEvents)) return -EPERM;
  const int64_t descriptor = Syscall(SYS_perf_event_open, &attributes, thread,
                                     -1, -1, PERF_FLAG_FD_CLOEXEC);
  if (descriptor < 0) return descriptor;
  File event;
  event.Adopt(descriptor);
  int64_t result = 0;
  if (signal != 0) {
    const f_owner_ex owner = {F_OWNER_TID, static_cast<pid_t>(thread)};
    result = Syscall(SYS_fcntl, descriptor, F_SETOWN_EX, &owner);
    if (result == 0) result = Syscall(SYS_fcntl, descriptor, F_SETSIG, signal);
    if (result == 0) result = Syscall(SYS_fcntl, descriptor, F_SETFL, O_ASYNC);
  }
  if (result == 0)
    result = Syscall(SYS_mmap, nullptr, EventMappingSize(),
                     PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  if (result < 0) return result;
  // Now, so that the first sample takes no page fault.
  reinterpret_cast<perf_event_mmap_page*>(result)->data_tail = 0;
  Syscall(SYS_ioctl, descriptor,
          sample_limit != 0 ? PERF_EVENT_IOC_REFRESH : PERF_EVENT_IOC_ENABLE,
          sample_limit);
  return result;
}

}  // namespace

int PerfEvent::Open(perf_event_attr attributes, uint32_t thread, int signal,
                    int sample_limit) {
  if (!SeccompAllows(Allowance::kPerfEvents)) return EPERM;
  attributes.size = sizeof attributes;
  attributes.disabled = 1;
  // It needs no privilege, and a signal never cuts a system call short.
  attributes.exclude_kernel = 1;
  attributes.exclude_hv = 1;
  int64_t result = -EAGAIN;
  const auto open = [&] {
    result = OpenAndMap(attributes, thread, signal, sample_limit);
  };
  if (IsOnlyThread()) {
    open();
  } else {
    RunOnPrivateThread(open);
  }
  if (result < 0) return -result;
  // A new place might be one that the program has just unmapped, and is about
  // to map again with MAP_FIXED.
  if (is_open() &&
      Syscall(SYS_mremap, result, EventMappingSize(), EventMappingSize(),
              MREMAP_MAYMOVE | MREMAP_FIXED, header_) >= 0)
    return 0;
  Close();
  header_ = reinterpret_cast<perf_event_mmap_page*>(result);
  return 0;
}

void PerfEvent::Close() {
  if (is_open()) Syscall(SYS_munmap, header_, EventMappingSize());
  header_ = nullptr;
}

}  // namespace unspool::profile
