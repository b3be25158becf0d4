// Checked reads for code that may open descriptors.
#ifndef UNSPOOL_BASE_MEMORY_PIPE_READER_H_
#define UNSPOOL_BASE_MEMORY_PIPE_READER_H_

#include <cstddef>
#include <cstdint>

namespace unspool {

// Copies this process's memory by writing it to a pipe and reading it back.
// Unlike CheckedReader, that survives a concurrent munmap under seccomp too,
// which matters when reading libraries that another thread may close.
class PipeReader {
 public:
  // Falls back to CheckedReader if no descriptors are free.
  PipeReader();
  ~PipeReader();
  PipeReader(const PipeReader&) = delete;
  PipeReader& operator=(const PipeReader&) = delete;

  bool Read(uint64_t address, void* out, size_t size) const;

 private:
  int ends_[2] = {-1, -1};
};

}  // namespace unspool

#endif  // UNSPOOL_BASE_MEMORY_PIPE_READER_H_
