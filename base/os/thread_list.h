// The threads of this process, from /proc. Signal-safe.
#ifndef UNSPOOL_BASE_OS_THREAD_LIST_H_
#define UNSPOOL_BASE_OS_THREAD_LIST_H_

#include <dirent.h>
#include <fcntl.h>

#include <charconv>
#include <cstdint>
#include <string_view>

#include "base/os/file.h"
#include "base/syscall.h"

namespace unspool {

// Calls visit(id) until it returns false. Returns false if there is no list.
template <typename Visitor>
bool ForEachThread(Visitor visit) {
  File folder;
  if (folder.Open("/proc/self/task", O_DIRECTORY) != 0) return false;
  alignas(dirent64) char buffer[8192];
  for (int64_t size;
       (size = Syscall(SYS_getdents64, folder.descriptor(), buffer,
                       sizeof buffer - sizeof(dirent64))) > 0;) {
    for (int64_t offset = 0; offset < size;) {
      const auto& entry = *reinterpret_cast<const dirent64*>(buffer + offset);
      const std::string_view name = entry.d_name;
      uint32_t id = 0;
      std::from_chars(name.begin(), name.end(), id);
      if (id != 0 && !visit(id)) return true;
      offset += entry.d_reclen;
    }
  }
  return true;
}

}  // namespace unspool

#endif  // UNSPOOL_BASE_OS_THREAD_LIST_H_
