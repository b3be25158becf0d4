// Keeps a capture from opening a file in the program's descriptor table.
// Signal-safe.
#ifndef UNSPOOL_PROFILE_INSIDE_FILE_GATE_H_
#define UNSPOOL_PROFILE_INSIDE_FILE_GATE_H_

#include <cerrno>
#include <cstdint>
#include <utility>

#include "profile/inside/private_descriptors.h"
#include "profile/inside/seccomp.h"

namespace unspool::profile {

// One for each thread.
class FileGate {
 public:
  // What File::Open is to fail with, or 0.
  int Refuse() {
    if (access_ == Access::kAllowed) return 0;
    if (access_ == Access::kDeferred)
      access_ = SeccompAllows(Allowance::kPrivateThreads) ? Access::kWanted
                                                          : Access::kDenied;
    // The core tries again after a shortage, and remembers any other failure.
    return access_ == Access::kWanted ? EMFILE : EPERM;
  }

  // Calls `capture`, and returns false if that needed a file.
  template <typename Capture>
  bool TryWithoutFiles(Capture capture) {
    return With(Access::kDeferred, capture) != Access::kWanted;
  }

  // A capture reads a file once for each module or so. Such a capture is
  // repeated where its descriptors cannot collide with the program's.
  template <typename Capture>
  void Run(Capture capture) {
    if (!TryWithoutFiles(capture) &&
        !RunOnPrivateThread([&] { With(Access::kAllowed, capture); }))
      With(Access::kDenied, capture);
  }

 private:
  enum class Access : uint8_t { kAllowed, kDeferred, kWanted, kDenied };

  template <typename Capture>
  Access With(Access access, Capture& capture) {
    const Access before = std::exchange(access_, access);
    capture();
    return std::exchange(access_, before);
  }

  Access access_ = Access::kAllowed;
};

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_INSIDE_FILE_GATE_H_
