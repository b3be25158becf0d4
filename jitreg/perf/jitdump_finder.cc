#include "jitreg/perf/jitdump_finder.h"

#include <climits>
#include <span>
#include <string_view>

#include "base/os/maps_reader.h"
#include "jitreg/perf/perf_file.h"

namespace unspool::jitreg {
namespace {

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

  // Not on the stack, which may be small.
  ScratchVector<char> storage;
  storage.Resize(PATH_MAX);
  MapsReader maps;
  while (storage.ok() && maps.Next()) {
    BoundedText text({storage.begin(), storage.end()});
    maps.ReadPath(text);
    std::string_view path = text.view();
    if (text.is_cut() || !path.ends_with(suffix.view())) continue;
    path.remove_suffix(suffix.view().size());
    if (!IsExported(path)) add(path);
  }
  if (paths->empty()) {
    add(".");
    add("/tmp");
  }
}

}  // namespace unspool::jitreg
