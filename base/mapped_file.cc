#include "base/mapped_file.h"

#include <fcntl.h>

#include <algorithm>
#include <climits>

#include "base/file.h"
#include "base/syscall.h"
#include "base/text_writer.h"

namespace unspool {
namespace {

// Lines of "START-END PERMISSIONS OFFSET DEVICE INODE   PATH".
class MapsReader {
 public:
  MapsReader() { file_.Open("/proc/thread-self/maps"); }

  // Moves to the path in the line for `address`.
  bool Find(uint64_t address) {
    constexpr int kMaxLines = 1 << 22;
    for (int i = 0; i < kMaxLines && Peek() != '\0'; ++i) {
      const AddressRange range = {ReadHex(), ReadHex()};
      if (range.Contains(address)) {
        for (int field = 0; field < 4; ++field) SkipPast(' ');
        while (Peek() == ' ') ++next_;
        return true;
      }
      SkipPast('\n');
    }
    return false;
  }

  void ReadRestOfLine(BoundedText& text) {
    for (char next = Peek(); next != '\n' && next != '\0';
         ++next_, next = Peek())
      text.append({&next, 1});
  }

 private:
  // NUL at the end.
  char Peek() {
    if (next_ == size_) {
      size_ = std::max<int64_t>(
          0, Syscall(SYS_read, file_.descriptor(), buffer_, sizeof buffer_));
      next_ = 0;
    }
    return next_ < size_ ? buffer_[next_] : '\0';
  }

  void SkipPast(char end) {
    while (Peek() != '\0' && buffer_[next_++] != end) {
    }
  }

  // Also takes the character after it.
  uint64_t ReadHex() {
    uint64_t value = 0;
    while (const char digit = Peek()) {
      ++next_;
      if (digit < '0') break;
      value = value << 4 | (digit <= '9' ? digit - '0' : digit - 'a' + 10);
    }
    return value;
  }

  File file_;
  char buffer_[2048];
  size_t next_ = 0;
  size_t size_ = 0;
};

bool IsProgram(std::string_view path) {
  char program[PATH_MAX];
  const int64_t size =
      Syscall(SYS_readlinkat, AT_FDCWD, "/proc/thread-self/exe", program,
              sizeof program);
  return size > 0 && path == std::string_view(program, size);
}

}  // namespace

std::string_view PathOfMappedFile(uint64_t address, std::span<char> storage) {
  BoundedText path(storage);
  MapsReader maps;
  if (!maps.Find(address)) return {};
  maps.ReadRestOfLine(path);
  if (path.is_cut() || !path.view().starts_with('/')) return {};
  if (!path.view().ends_with(" (deleted)")) return path.view();
  return IsProgram(path.view()) ? PathOfProgramLink(storage) : "";
}

std::string_view PathOfProgramLink(std::span<char> storage) {
  // "PID/task/TID", as /proc numbers them. getpid may speak of another
  // namespace.
  char thread[32];
  const int64_t size = Syscall(SYS_readlinkat, AT_FDCWD, "/proc/thread-self",
                               thread, sizeof thread);
  BoundedText path(storage);
  if (size > 0)
    TextWriter(&path)
        .Put("/proc/")
        .Put({thread, static_cast<size_t>(size)})
        .Put("/exe");
  return path.view();
}

}  // namespace unspool
