#include "jitreg/gdb/object_memory.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>

#include "base/memory/lazy_mapping.h"

namespace unspool::jitreg {

struct ObjectMemory::Buffer {
  // Divides the page size, so that a piece is readable whole or not at all.
  static constexpr size_t kPieceSize = 1024;
  static constexpr size_t kPieces = 8;
  static constexpr uint64_t kNoPiece = 1;

  std::atomic<bool> is_borrowed = false;
  size_t oldest = 0;
  uint64_t starts[kPieces] = {};
  uint8_t pieces[kPieces][kPieceSize] = {};
};

namespace {

constinit LazyMapping<std::array<ObjectMemory::Buffer, 32>> pool;

}  // namespace

void ObjectMemory::ReserveBuffers() { pool.Map(); }

void ObjectMemory::BorrowBuffer() const {
  auto* const buffers = pool.MapIfAllowed();
  if (buffers == nullptr) return;
  for (Buffer& buffer : *buffers) {
    // Pairs with the release in the destructor.
    if (!buffer.is_borrowed.exchange(true, std::memory_order_acquire)) {
      buffer_ = &buffer;
      break;
    }
  }
  Forget();
}

ObjectMemory::~ObjectMemory() {
  if (buffer_ != nullptr) {
    buffer_->is_borrowed.store(false, std::memory_order_release);
  }
}

void ObjectMemory::Forget() const {
  if (buffer_ != nullptr) std::ranges::fill(buffer_->starts, Buffer::kNoPiece);
}

bool ObjectMemory::Fetch(uint64_t address, void* out, size_t size) const {
  if (fetches_left_ == 0) return false;
  --fetches_left_;
  return memory_.Read(address, out, size);
}

const uint8_t* ObjectMemory::Piece(uint64_t start) const {
  for (size_t i = 0; i < Buffer::kPieces; ++i) {
    if (buffer_->starts[i] == start) return buffer_->pieces[i];
  }
  const size_t index = buffer_->oldest++ % Buffer::kPieces;
  uint8_t* const piece = buffer_->pieces[index];
  const bool fetched = Fetch(start, piece, Buffer::kPieceSize);
  buffer_->starts[index] = fetched ? start : Buffer::kNoPiece;
  return fetched ? piece : nullptr;
}

bool ObjectMemory::Read(uint64_t address, void* out, size_t size) const {
  if (fetches_left_ == kMaxFetches && buffer_ == nullptr) BorrowBuffer();
  if (buffer_ == nullptr) return Fetch(address, out, size);
  for (size_t done = 0; done < size;) {
    const size_t offset = (address + done) % Buffer::kPieceSize;
    const uint8_t* const piece = Piece(address + done - offset);
    if (piece == nullptr) return false;
    const size_t count = std::min(size - done, Buffer::kPieceSize - offset);
    std::memcpy(static_cast<uint8_t*>(out) + done, piece + offset, count);
    done += count;
  }
  return true;
}

}  // namespace unspool::jitreg
