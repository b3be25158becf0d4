#include "unwind/self/module_file.h"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <climits>
#include <string_view>

#include "base/auxv.h"
#include "base/memory/byte_source.h"
#include "base/memory/checked_memory.h"
#include "base/syscall.h"
#include "elf/image.h"
#include "unwind/self/loader.h"

namespace unspool {
namespace {

// /proc/self/exe stops working once the main thread exits.
constexpr char kProgramLink[] = "/proc/thread-self/exe";

bool IsProgram(const Module& module) {
  return module.identity.placement.header == ProgramObject().placement.header;
}

// The name that the module was loaded by, or 0. It may be freed at any time.
uint64_t LoadName(const Module& module) {
  if (IsProgram(module)) return AuxiliaryValue(AT_EXECFN);
  const auto object = FindLoadedObject(module.identity.placement.header);
  link_map map;
  if (!object || object->link_map == 0 ||
      !CheckedReader().Read(object->link_map, &map)) {
    return 0;
  }
  return reinterpret_cast<uint64_t>(map.l_name);
}

// The ELF header and the program headers differ between almost any two builds.
bool IsFileOf(const File& file, const Module& module) {
  constexpr uint64_t kHeadersSize = 512;
  const uint64_t header = module.identity.placement.header;
  ByteSource stored(kAllAddresses, MemoryReader::From(file));
  ByteSource loaded(kAllAddresses, CheckedReader());
  for (uint64_t offset = 0; offset < kHeadersSize; offset += 8) {
    uint64_t words[2];
    if (!stored.Read(offset, &words[0]) ||
        !loaded.Read(header + offset, &words[1]) || words[0] != words[1]) {
      return false;
    }
  }

  if (module.identity.build_id_address == 0) return true;
  const uint64_t id = module.identity.build_id_address - module.bias;
  const auto image = elf::Image::Open(stored, 0);
  const auto segment = image ? image->LoadedSegmentAt(id) : std::nullopt;
  uint64_t prefix[2];
  return segment &&
         file.Read(id - segment->p_vaddr + segment->p_offset, prefix,
                   sizeof prefix) &&
         std::ranges::equal(prefix, module.identity.build_id_prefix);
}

int OpenIfFileOf(const char* path, const Module& module, File* file) {
  const int error = file->Open(path);
  if (error != 0) return error;
  return IsFileOf(*file, module) ? 0 : ENOENT;
}

size_t CopyString(MemoryReader memory, uint64_t address, std::span<char> out) {
  ByteSource bytes(AddressRange::Sized(address, PATH_MAX), memory);
  size_t length = 0;
  for (char next = 0; bytes.Read(address + length, &next) && next != '\0';
       ++length) {
    if (length < out.size()) out[length] = next;
  }
  return length;
}

// Returns the length of the link's target, or 0. readlink does not say how long
// a target is that it had to cut, so that takes a second look.
size_t ReadLink(const char* link, std::span<char> out) {
  const auto read = [link](std::span<char> buffer) -> size_t {
    return std::max<int64_t>(
        0, Syscall(SYS_readlinkat, AT_FDCWD, link, buffer.data(),
                   std::min<size_t>(buffer.size(), PATH_MAX)));
  };
  const size_t length = read(out);
  if (length < out.size()) return length;
  char larger[2048];
  return std::max(length, read(larger));
}

// The kernel knows the absolute path of a library that was loaded by a relative
// one, which means nothing after chdir.
size_t ReadMappingLink(const Module& module, std::span<char> out) {
  const uint64_t header = module.identity.placement.header;
  ByteSource bytes(kAllAddresses, CheckedReader());
  const auto image = elf::Image::Open(bytes, header);
  const auto first = image ? image->SegmentOfHeader() : std::nullopt;
  if (!first) return 0;
  const uint64_t end = AlignUp(module.bias + first->p_vaddr + first->p_filesz,
                               AuxiliaryValue(AT_PAGESZ));

  constexpr std::string_view kFolder = "/proc/self/map_files/";
  char link[kFolder.size() + 16 + 1 + 16 + 1] = {};
  char* next = std::ranges::copy(kFolder, link).out;
  next = std::to_chars(next, next + 16, header, 16).ptr;
  *next++ = '-';
  std::to_chars(next, next + 16, end, 16);
  return ReadLink(link, out);
}

size_t GetUnterminatedPath(const Module& module, std::span<char> path) {
  const auto vdso = VdsoObject();
  if (vdso && vdso->placement == module.identity.placement) {
    return CopyString(MemoryReader::InPlace(),
                      reinterpret_cast<uint64_t>("[vdso]"), path);
  }

  const uint64_t name = LoadName(module);
  char first = '\0';
  CheckedReader().Read(name, &first);
  // The program's name may be that of the script which it runs.
  if (first != '/' || IsProgram(module)) {
    if (const size_t length = ReadMappingLink(module, path)) return length;
  }
  // Under `ld.so PROGRAM` there is no AT_BASE, and the link names the loader.
  if (IsProgram(module) && AuxiliaryValue(AT_BASE) != 0) {
    if (const size_t length = ReadLink(kProgramLink, path)) return length;
  }
  return CopyString(CheckedReader(), name, path);
}

}  // namespace

int OpenModuleFile(const Module& module, File* file) {
  // The link also works for a program that has been deleted.
  if (IsProgram(module) && OpenIfFileOf(kProgramLink, module, file) == 0) {
    return 0;
  }
  const uint64_t name = LoadName(module);
  if (name == 0) return ENOENT;
  return OpenIfFileOf(reinterpret_cast<const char*>(name), module, file);
}

size_t GetModulePath(const Module& module, std::span<char> path) {
  const size_t length = GetUnterminatedPath(module, path);
  if (!path.empty()) path[std::min(length, path.size() - 1)] = '\0';
  return length;
}

}  // namespace unspool
