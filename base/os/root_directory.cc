#include "base/os/root_directory.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/os/sandbox.h"
#include "base/syscall.h"

namespace unspool {
namespace {

// Each namespace has mounts of its own. Linux tells their IDs since 5.8.
uint64_t RootMountId() {
  struct statx status = {};
  Syscall(SYS_statx, AT_FDCWD, "/", 0, STATX_MNT_ID, &status);
  return (status.stx_mask & STATX_MNT_ID) != 0 ? status.stx_mnt_id : 0;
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
