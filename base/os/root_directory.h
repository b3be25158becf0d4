// Which files absolute paths lead to. After chroot, pivot_root or setns they
// may be another user's, and so may the libraries that a program loads.
// Signal-safe.
#ifndef UNSPOOL_BASE_OS_ROOT_DIRECTORY_H_
#define UNSPOOL_BASE_OS_ROOT_DIRECTORY_H_

#include <cstdint>

#include "base/os/file_identity.h"

namespace unspool {

class RootDirectory {
 public:
  static RootDirectory Current();

  // Whether the caller still has this root, in the same mount namespace.
  bool IsCurrent() const;

 private:
  FileIdentity directory_;
  // Either tells namespaces with the same root apart. 0 stands for unknown.
  uint64_t mount_id_ = 0;
  uint64_t namespace_inode_ = 0;
};

}  // namespace unspool

#endif  // UNSPOOL_BASE_OS_ROOT_DIRECTORY_H_
