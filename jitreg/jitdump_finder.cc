#include "jitreg/jitdump_finder.h"

#include <algorithm>
#include <span>
#include <string_view>

#include "base/file.h"
#include "base/syscall.h"
#include "jitreg/perf_file.h"

namespace unspool::jitreg {
namespace {

// Empty without /proc.
void ReadMappings(ScratchVector<char>* text) {
  constexpr size_t kChunkSize = 16 << 10;
  File file;
  // /proc/self/maps is empty once the main thread has exited.
  if (file.Open("/proc/thread-self/maps") != 0) return;
  for (size_t size = 0; text->Resize(size + kChunkSize);) {
    const int64_t count =
        Syscall(SYS_read, file.descriptor(), &(*text)[size], kChunkSize);
    size += std::max<int64_t>(count, 0);
    text->Resize(size);
    if (count <= 0) return;
  }
}

bool IsExported(std::string_view directory) {
  const size_t last = directory.rfind('/');
  return last != std::string_view::npos &&
         directory.find(kExportDirectoryPrefix, last) == last;
}

}  // namespace

void FindJitdumps(ScratchVector<char>* paths) {
  const FixedString<32> suffix = {"/", OwnJitdumpName().view()};
  const auto add = [&](std::string_view directory) {
    paths->Append(std::span<const char>(directory));
    paths->Append(std::span<const char>(suffix.view()));
    paths->Append('\0');
  };

  ScratchVector<char> mappings;
  ReadMappings(&mappings);
  for (const char* next = mappings.begin(); next < mappings.end();) {
    std::string_view line(next,
                          std::find<const char*>(next, mappings.end(), '\n'));
    next += std::min<size_t>(line.size() + 1, mappings.end() - next);
    if (!line.ends_with(suffix.view())) continue;
    line.remove_prefix(line.find('/'));
    line.remove_suffix(suffix.view().size());
    if (!IsExported(line)) add(line);
  }
  if (paths->empty()) {
    add(".");
    add("/tmp");
  }
}

}  // namespace unspool::jitreg
