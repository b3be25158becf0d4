#include "bench/footprint.h"

#include <link.h>

#include <fstream>
#include <string>

#include "bench/harness.h"

namespace unspool::bench {
namespace {

template <typename T>
T ReadAt(std::ifstream& file, size_t offset) {
  T value = {};
  file.seekg(static_cast<std::streamoff>(offset));
  file.read(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

size_t EhFrameBytes(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  const auto header = ReadAt<ElfW(Ehdr)>(file, 0);
  const auto section_at = [&](size_t index) {
    return ReadAt<ElfW(Shdr)>(file,
                              header.e_shoff + index * header.e_shentsize);
  };
  const size_t names = section_at(header.e_shstrndx).sh_offset;
  for (size_t i = 0; i < header.e_shnum; ++i) {
    const ElfW(Shdr) section = section_at(i);
    std::string name;
    file.seekg(static_cast<std::streamoff>(names + section.sh_name));
    std::getline(file, name, '\0');
    if (name == ".eh_frame") return section.sh_size;
  }
  if (!file) Fail("cannot read the section headers of " + path);
  return 0;
}

}  // namespace

size_t AnonymousResidentBytes() {
  // Counted page by page, unlike RssAnon in /proc/self/status, which lags.
  std::ifstream file("/proc/self/smaps_rollup");
  for (std::string word; file >> word;) {
    size_t kib = 0;
    if (word == "Anonymous:" && file >> kib) return kib * 1024;
  }
  Fail("cannot read Anonymous from /proc/self/smaps_rollup");
}

size_t LoadedEhFrameBytes() {
  size_t total = EhFrameBytes("/proc/self/exe");
  dl_iterate_phdr(
      [](dl_phdr_info* module, size_t, void* sum) {
        // Neither the program nor the vDSO is listed with a path.
        const std::string path = module->dlpi_name;
        if (path.find('/') != std::string::npos) {
          *static_cast<size_t*>(sum) += EhFrameBytes(path);
        }
        return 0;
      },
      &total);
  return total;
}

}  // namespace unspool::bench
