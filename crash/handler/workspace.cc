#include "crash/handler/workspace.h"

#include "base/os/signal_stack.h"
#include "base/syscall.h"

namespace unspool::crash {

bool Workspace::Map() {
  all_ = MapStack(kStackSize + kSignalStackSize + kReserveSize);
  return is_mapped();
}

void Workspace::Unmap() {
  UnmapStack(all_);
  all_ = {};
  UnmapMemory();
}

void Workspace::UnmapMemory() {
  if (!plenty_.empty()) Syscall(SYS_munmap, plenty_.data(), plenty_.size());
  plenty_ = {};
}

std::span<char> Workspace::MapMemory() {
  constexpr size_t kPlenty = 128 << 20;
  if (void* memory = MapPages(kPlenty, MAP_NORESERVE))
    return plenty_ = {static_cast<char*>(memory), kPlenty};
  return all_.last(kReserveSize);
}

}  // namespace unspool::crash
