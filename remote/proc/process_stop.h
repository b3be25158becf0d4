// Stops all threads of another process for a moment, with ptrace.
//
// It sends no signal, and takes none away. If this process is killed meanwhile,
// the kernel lets the other run on.
#ifndef UNSPOOL_REMOTE_PROC_PROCESS_STOP_H_
#define UNSPOOL_REMOTE_PROC_PROCESS_STOP_H_

#include <sys/types.h>

#include <functional>
#include <optional>
#include <span>
#include <string>

#include "absl/status/status.h"
#include "remote/thread_registers.h"

namespace unspool::remote {

struct ProcessThread {
  pid_t id;
  std::string name = {};
  // Empty if it has exited, or could not be stopped.
  std::optional<ThreadRegisters> registers = {};
  bool has_exited = false;
};

// Calls inspect(threads), on another thread of ours, while they are stopped.
// They are in the order that they were made. A refusal names its cause and the
// remedy.
absl::Status WhileStopped(
    pid_t process,
    const std::function<void(std::span<const ProcessThread>)>& inspect);

}  // namespace unspool::remote

#endif  // UNSPOOL_REMOTE_PROC_PROCESS_STOP_H_
