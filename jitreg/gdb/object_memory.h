// Reads objects that belong to a JIT, for one lookup. Signal-safe.
#ifndef UNSPOOL_JITREG_GDB_OBJECT_MEMORY_H_
#define UNSPOOL_JITREG_GDB_OBJECT_MEMORY_H_

#include <cstddef>
#include <cstdint>

#include "base/memory/memory_reader.h"

namespace unspool::jitreg {

// Every checked read is a system call, so this fetches large pieces. They would
// not fit a capture's stack, and so lie in a buffer from a small pool. When no
// buffer is free, or its borrower never returns, reads are only slower.
//
// It also bounds the work that an object can cause: every loop of a parser
// reads, and reads fail after a fixed number of fetches.
class ObjectMemory {
 public:
  explicit ObjectMemory(MemoryReader memory) : memory_(memory) {}
  ~ObjectMemory();
  ObjectMemory(const ObjectMemory&) = delete;
  ObjectMemory& operator=(const ObjectMemory&) = delete;

  MemoryReader reader() const { return MemoryReader::From(*this); }
  // For what must be read as it is now.
  MemoryReader unbuffered() const { return memory_; }
  // Later reads see memory as it is from now on.
  void Forget() const;

  bool Read(uint64_t address, void* out, size_t size) const;

  // Maps the pool now.
  static void ReserveBuffers();

  struct Buffer;

 private:
  static constexpr uint32_t kMaxFetches = 1 << 18;

  void BorrowBuffer() const;
  bool Fetch(uint64_t address, void* out, size_t size) const;
  const uint8_t* Piece(uint64_t start) const;

  MemoryReader memory_;
  // Borrowed on the first read, since most lookups find no object to read.
  mutable Buffer* buffer_ = nullptr;
  mutable uint32_t fetches_left_ = kMaxFetches;
};

}  // namespace unspool::jitreg

#endif  // UNSPOOL_JITREG_GDB_OBJECT_MEMORY_H_
