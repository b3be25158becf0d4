// For the command, which holds many files of other processes open.
#ifndef UNSPOOL_BASE_OS_DESCRIPTOR_LIMIT_H_
#define UNSPOOL_BASE_OS_DESCRIPTOR_LIMIT_H_

#include <sys/resource.h>

namespace unspool {

// Children inherit it, so start the user's program first.
inline void RaiseDescriptorLimit() {
  if (rlimit files; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
}

}  // namespace unspool

#endif  // UNSPOOL_BASE_OS_DESCRIPTOR_LIMIT_H_
