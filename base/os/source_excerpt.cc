#include "base/os/source_excerpt.h"

#include <fcntl.h>

#include <algorithm>
#include <utility>

#include "base/os/file.h"
#include "base/syscall.h"

namespace unspool {
namespace {

bool IsSourceOf(const struct stat& source, const ModulePaths& module) {
  bool has_module = false;
  for (const std::string_view path : {module.first, module.second}) {
    struct stat binary = {};
    if (path.empty() ||
        Syscall(SYS_newfstatat, AT_FDCWD, path.data(), &binary, 0) != 0)
      continue;
    has_module = true;
    if (std::pair(source.st_mtim.tv_sec, source.st_mtim.tv_nsec) >
            std::pair(binary.st_mtim.tv_sec, binary.st_mtim.tv_nsec) ||
        ((source.st_mode & S_IROTH) == 0 && source.st_uid != binary.st_uid))
      return false;
  }
  return has_module;
}

// AddIrDebugInfo writes each such file once, so it cannot be out of date.
bool IsOwnIr(const struct stat& source, std::string_view path) {
  return path.ends_with(".ll") && ((source.st_mode & S_IROTH) != 0 ||
                                   source.st_uid == Syscall(SYS_geteuid));
}

// Lines end as compilers have it: in LF, CRLF or CR. Without as many lines, it
// is where the search ended.
uint64_t SkipLines(const File& file, AddressRange range, uint64_t count,
                   std::span<char> buffer) {
  char previous = '\0';
  for (uint64_t at = range.start; at < range.end;) {
    const size_t size = std::min<uint64_t>(buffer.size(), range.end - at);
    if (!file.Read(at, buffer.data(), size)) break;
    for (const char next : buffer.first(size)) {
      const bool ends_pair = next == '\n' && previous == '\r';
      if (count == 0 && !ends_pair) return at;
      if ((next == '\n' || next == '\r') && !ends_pair) --count;
      previous = next;
      ++at;
    }
  }
  return range.end;
}

}  // namespace

std::string_view ReadSourceExcerpt(const SourcePlace& place,
                                   const std::optional<ModulePaths>& module,
                                   std::span<char> storage) {
  constexpr uint64_t kMaxSize = 8 << 20;
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  BoundedText path(storage);
  path.append(place.file);
  // Opening a device can have effects, so the type is checked first.
  struct stat source = {};
  File file;
  if (path.is_cut() ||
      Syscall(SYS_newfstatat, AT_FDCWD, storage.data(), &source, 0) != 0 ||
      !S_ISREG(source.st_mode) ||
      !(module ? IsSourceOf(source, *module) : IsOwnIr(source, place.file)) ||
      file.Open(storage.data()) != 0)
    return "";
  const uint64_t limit = std::min<uint64_t>(source.st_size, kMaxSize);
  const uint64_t before = place.line > 1 ? 1 : 0;
  const uint64_t start =
      SkipLines(file, {0, limit}, place.line - 1 - before, storage);
  const uint64_t line = SkipLines(file, {start, limit}, before, storage);
  const uint64_t size = std::min<uint64_t>(
      SkipLines(file, {line, limit}, 2, storage) - start, storage.size());
  if (line - start >= size || !file.Read(start, storage.data(), size))
    return "";
  std::string_view text(storage.data(), size);
  if (text.starts_with(kByteOrderMark))
    text.remove_prefix(kByteOrderMark.size());
  return text;
}

}  // namespace unspool
