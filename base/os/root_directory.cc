#include "base/os/root_directory.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/os/sandbox.h"
#include "base/syscall.h"

namespace unspool {
namespace {

// Each namespace has mounts of its own. Linux tells their IDs since 5.8.
uint64_t RootMountId() {
  // STATX_MNT_ID, and the parts of struct statx that older headers lack.
  constexpr uint32_t kWantsMountId = 0x1000;
  struct {
    uint32_t mask;
    uint64_t before[17];
    uint64_t mount_id;
    uint64_t after[13];
  } status = {};
  static_assert(sizeof status == 256);
  Syscall(SYS_statx, AT_FDCWD, "/", 0, kWantsMountId, &status);
  return (status.mask & kWantsMountId) != 0 ? status.mount_id : 0;
}

// This is the second choice, since whoever made a namespace chose its /proc.
uint64_t MountNamespaceInode() {
  return FileIdentity::At("/proc/thread-self/ns/mnt").inode;
}

}  // namespace

RootDirectory RootDirectory::Current() {
  RootDirectory root;
  root.directory_ = FileIdentity::At("/");
  // A sandbox may kill for statx.
  if (!IsSandboxed()) root.mount_id_ = RootMountId();
  if (root.mount_id_ == 0) root.namespace_inode_ = MountNamespaceInode();
  return root;
}

bool RootDirectory::IsCurrent() const {
  return directory_ == FileIdentity::At("/") &&
         (mount_id_ == 0 || IsSandboxed() || mount_id_ == RootMountId()) &&
         (namespace_inode_ == 0 || namespace_inode_ == MountNamespaceInode());
}

}  // namespace unspool
