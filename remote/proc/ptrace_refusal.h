// Says why a process cannot be traced, and what to do about it.
#ifndef UNSPOOL_REMOTE_PROC_PTRACE_REFUSAL_H_
#define UNSPOOL_REMOTE_PROC_PTRACE_REFUSAL_H_

#include <sys/types.h>

#include "absl/status/status.h"

namespace unspool::remote {

// `error` is what ptrace gave for `thread`.
absl::Status ExplainRefusal(
    pid_t process, pid_t thread, int error,
    const char* yama_path = "/proc/sys/kernel/yama/ptrace_scope");

}  // namespace unspool::remote

#endif  // UNSPOOL_REMOTE_PROC_PTRACE_REFUSAL_H_
