#include "symbolize/bytes.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

namespace unspool::symbolize {

StatusOr<Bytes> Bytes::Allocate(Budget& budget, uint64_t size) {
  // Ends a string that a damaged section leaves open.
  constexpr size_t kPadding = 16;
  if (Status room = budget.MakeRoom(size); !room.ok()) return room;
  void* memory = size < PTRDIFF_MAX ? std::malloc(size + kPadding) : nullptr;
  if (memory == nullptr) return Status("out of memory", ENOMEM);
  Bytes bytes;
  bytes.owner_.reset(memory, std::free);
  bytes.data_ = static_cast<uint8_t*>(memory);
  bytes.size_ = size;
  bytes.charge_ = Charge(budget, size);
  std::memset(bytes.data_ + size, 0, kPadding);
  return bytes;
}

StatusOr<Bytes> Bytes::Map(int descriptor, uint64_t offset, uint64_t size) {
  const uint64_t lead = offset % getpagesize();
  const uint64_t length = lead + size;
  void* memory =
      mmap(nullptr, length, PROT_READ, MAP_PRIVATE, descriptor, offset - lead);
  if (memory == MAP_FAILED) return Status::OfErrno(errno, "cannot map it");
  Bytes bytes;
  bytes.owner_.reset(memory, [length](void* start) { munmap(start, length); });
  bytes.data_ = static_cast<uint8_t*>(memory) + lead;
  bytes.size_ = size;
  return bytes;
}

std::string_view Bytes::StringAt(uint64_t offset) const {
  if (offset >= size_) return {};
  const std::string_view rest = view().substr(offset);
  return rest.substr(0, rest.find('\0'));
}

}  // namespace unspool::symbolize
