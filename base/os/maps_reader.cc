// Each line is "START-END PERMISSIONS OFFSET DEVICE INODE   PATH".
#include "base/os/maps_reader.h"

#include <algorithm>

#include "base/syscall.h"

namespace unspool {

// /proc/self/maps is empty once the main thread has exited.
MapsReader::MapsReader() { file_.Open("/proc/thread-self/maps"); }

std::optional<AddressRange> MapsReader::Next() {
  constexpr int kMaxLines = 1 << 22;
  if (lines_ != 0) SkipPast('\n');
  if (lines_ == kMaxLines || Peek() == '\0') return std::nullopt;
  ++lines_;
  return AddressRange{ReadHex(), ReadHex()};
}

void MapsReader::ReadPath(BoundedText& path) {
  for (int field = 0; field < 3; ++field) SkipPast(' ');
  // Not SkipPast, which would leave a line that ends with the inode.
  while (Peek() >= '0' && Peek() <= '9') ++next_;
  while (Peek() == ' ') ++next_;
  for (char next = Peek(); next != '\n' && next != '\0'; ++next_, next = Peek())
    path.append({&next, 1});
}

char MapsReader::Peek() {
  if (next_ == size_) {
    size_ = std::max<int64_t>(
        0, Syscall(SYS_read, file_.descriptor(), buffer_, sizeof buffer_));
    next_ = 0;
  }
  return next_ < size_ ? buffer_[next_] : '\0';
}

void MapsReader::SkipPast(char end) {
  while (Peek() != '\0' && buffer_[next_++] != end) {
  }
}

uint64_t MapsReader::ReadHex() {
  uint64_t value = 0;
  while (const char digit = Peek()) {
    ++next_;
    if (digit < '0') break;
    value = value << 4 | (digit <= '9' ? digit - '0' : digit - 'a' + 10);
  }
  return value;
}

}  // namespace unspool
