// Reads the memory of a process that runs on. Unlike /proc/PID/mem, it touches
// neither guard pages nor a device's memory.
#ifndef UNSPOOL_REMOTE_PROC_PROCESS_MEMORY_H_
#define UNSPOOL_REMOTE_PROC_PROCESS_MEMORY_H_

#include <sys/types.h>
#include <sys/uio.h>

#include <cstddef>
#include <cstdint>

namespace unspool::remote {

struct ProcessMemory {
  // How many bytes it could read. If none, -1 with errno set.
  ssize_t ReadSome(uint64_t address, void* out, size_t size) const {
    const iovec to = {out, size};
    const iovec from = {reinterpret_cast<void*>(address), size};
    return process_vm_readv(thread, &to, 1, &from, 1, 0);
  }

  // The shape that MemoryReader::From needs.
  bool Read(uint64_t address, void* out, size_t size) const {
    return ReadSome(address, out, size) == static_cast<ssize_t>(size);
  }

  // Any of its threads.
  pid_t thread;
};

}  // namespace unspool::remote

#endif  // UNSPOOL_REMOTE_PROC_PROCESS_MEMORY_H_
