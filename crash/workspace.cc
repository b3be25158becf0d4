#include "crash/workspace.h"

#include <algorithm>

#include "base/auxv.h"
#include "base/syscall.h"

namespace unspool::crash {
namespace {

// A multiple of any page size, and more than a frame is likely to jump.
constexpr size_t kGuardSize = 64 << 10;

}  // namespace

std::span<char> MapStack(size_t size) {
  auto* start = static_cast<char*>(
      MapPages(kGuardSize + size, MAP_STACK | MAP_NORESERVE));
  if (start == nullptr) return {};
  Syscall(SYS_mprotect, start, kGuardSize, PROT_NONE);
  return {start + kGuardSize, size};
}

void UnmapStack(std::span<char> stack) {
  if (!stack.empty())
    Syscall(SYS_munmap, stack.data() - kGuardSize, kGuardSize + stack.size());
}

size_t SignalFrameSize() {
  // AT_MINSIGSTKSZ. Kernels without it know no CPU that needs more than this.
  constexpr uint64_t kMinSignalStackSize = 51;
  constexpr uint64_t kOldLimit = 5120;
  return std::max(AuxiliaryValue(kMinSignalStackSize), kOldLimit);
}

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
