// Checked reads for code that may open descriptors.
#ifndef UNSPOOL_BASE_PIPE_COPIER_H_
#define UNSPOOL_BASE_PIPE_COPIER_H_

#include <cstddef>
#include <cstdint>

namespace unspool {

// Copies this process's memory by writing it to a pipe and reading it back.
// Unlike CheckedCopier, that survives a concurrent munmap under seccomp too,
// which matters when reading libraries that another thread may close.
class PipeCopier {
 public:
  // Falls back to CheckedCopier if no descriptors are free.
  PipeCopier();
  ~PipeCopier();
  PipeCopier(const PipeCopier&) = delete;
  PipeCopier& operator=(const PipeCopier&) = delete;

  bool Read(uint64_t address, void* out, size_t size) const;

 private:
  int ends_[2] = {-1, -1};
};

}  // namespace unspool

#endif  // UNSPOOL_BASE_PIPE_COPIER_H_
