// A local copy of bytes that are costly to fetch, filled in as they are read.
#ifndef UNSPOOL_BASE_MIRROR_H_
#define UNSPOOL_BASE_MIRROR_H_

#include <cstddef>
#include <cstdint>

#include "base/address_range.h"
#include "base/copier.h"
#include "base/scratch_vector.h"

namespace unspool {

// Lets a parser jump around a large range for one system call per 64 KiB that
// it touches. Parts that are never read take no memory.
class Mirror {
 public:
  Mirror(AddressRange range, Copier original)
      : range_(range), original_(original) {
    if (original.in_place() || !bytes_.Resize(range.size())) return;
    for (size_t done = 0; done < range.size(); done += kPieceSize) {
      fetched_.Append(false);
    }
  }

  bool out_of_memory() const { return !bytes_.ok() || !fetched_.ok(); }
  bool failed_to_fetch() const { return failed_to_fetch_; }

  Copier copier() const {
    return original_.in_place() ? original_ : Copier::From(*this);
  }

  bool Read(uint64_t address, void* out, size_t size) const {
    if (out_of_memory() || !range_.Contains(address, size)) return false;
    const size_t offset = address - range_.start;
    for (size_t start = AlignDown(offset, kPieceSize); start < offset + size;
         start += kPieceSize) {
      bool& fetched = fetched_[start / kPieceSize];
      if (fetched) continue;
      fetched = original_.Read(range_.start + start, &bytes_[start],
                               std::min(kPieceSize, range_.size() - start));
      if (!fetched) {
        failed_to_fetch_ = true;
        return false;
      }
    }
    std::memcpy(out, bytes_.begin() + offset, size);
    return true;
  }

 private:
  static constexpr size_t kPieceSize = 64 << 10;

  AddressRange range_;
  Copier original_;
  mutable ScratchVector<uint8_t> bytes_;
  mutable ScratchVector<bool> fetched_;
  mutable bool failed_to_fetch_ = false;
};

}  // namespace unspool

#endif  // UNSPOOL_BASE_MIRROR_H_
