#include "base/memory/byte_source.h"

namespace unspool {

bool ByteSource::ReadOutsideWindow(uint64_t address, void* out, size_t size) {
  if (!range_.Contains(address, size)) return false;
  if (size == 0) return true;
  const AddressRange chunk = range_.Intersection(
      AddressRange::Sized(AlignDown(address, kChunkSize), kChunkSize));
  if (!chunk.Contains(address, size)) return reader_.Read(address, out, size);

  window_size_ = 0;
  if (!reader_.Read(chunk.start, chunk_, chunk.size())) return false;
  window_ = chunk_;
  window_start_ = chunk.start;
  window_size_ = chunk.size();
  std::memcpy(out, chunk_ + (address - chunk.start), size);
  return true;
}

}  // namespace unspool
