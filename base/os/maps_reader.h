// Goes through this process's mappings, as /proc lists them. Signal-safe.
#ifndef UNSPOOL_BASE_OS_MAPS_READER_H_
#define UNSPOOL_BASE_OS_MAPS_READER_H_

#include <cstddef>
#include <cstdint>
#include <optional>

#include "base/address_range.h"
#include "base/os/file.h"
#include "base/text/text_writer.h"

namespace unspool {

// Finds no mapping without /proc or a free descriptor.
class MapsReader {
 public:
  MapsReader();

  std::optional<AddressRange> Next();

  // Appends the path of the mapping that Next gave, if it has one. Call it at
  // most once for each.
  void ReadPath(BoundedText& path);

 private:
  // NUL at the end.
  char Peek();
  void SkipPast(char end);
  // Also takes the character after it.
  uint64_t ReadHex();

  File file_;
  char buffer_[2048];
  size_t next_ = 0;
  size_t size_ = 0;
  int lines_ = 0;
};

}  // namespace unspool

#endif  // UNSPOOL_BASE_OS_MAPS_READER_H_
