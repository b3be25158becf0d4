#include "bench/moved_chain.h"

#include <dlfcn.h>
#include <elf.h>
#include <sys/mman.h>
#include <unspool/jit.h>

#include <cstring>

#include "bench/harness.h"

namespace unspool::bench {
namespace {

// The linker's header has a 32-bit distance to the section, after four bytes.
std::span<const char> EhFrameAfter(const char* header) {
  int32_t word = 0;
  std::memcpy(&word, header + 4, 4);
  const char* const start = header + 4 + word;
  const char* end = start;
  for (; std::memcpy(&word, end, 4), word != 0;) end += 4 + word;
  return {start, end};
}

}  // namespace

std::span<const Link> OpenLinks(const std::string& path) {
  void* const links =
      dlsym(LoadOrFail(path.c_str()), "LinksWithoutFramePointers");
  if (links == nullptr) Fail(path + " has no links");
  return reinterpret_cast<decltype(&LinksWithoutFramePointers)>(links)();
}

std::vector<Link> CopyAsGeneratedCode(std::span<const Link> links) {
  Dl_info library = {};
  if (dladdr(reinterpret_cast<void*>(links[0]), &library) == 0)
    Fail("the links are in no library");
  const auto* const original = static_cast<const char*>(library.dli_fbase);
  const auto& header = *static_cast<const Elf64_Ehdr*>(library.dli_fbase);
  const std::span segments(
      reinterpret_cast<const Elf64_Phdr*>(original + header.e_phoff),
      header.e_phnum);
  size_t size = 0;
  for (const Elf64_Phdr& segment : segments)
    size = std::max<size_t>(size, segment.p_vaddr + segment.p_memsz);
  auto* const copy =
      static_cast<char*>(mmap(nullptr, size, PROT_READ | PROT_WRITE | PROT_EXEC,
                              MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  if (copy == MAP_FAILED) Fail("cannot map memory for code");

  unspool_jit_code code = {};
  code.size = sizeof code;
  code.unwind = UNSPOOL_JIT_UNWIND_EH_FRAME;
  for (const Elf64_Phdr& segment : segments) {
    char* const start = copy + segment.p_vaddr;
    if (segment.p_type == PT_LOAD)
      std::memcpy(start, original + segment.p_vaddr, segment.p_memsz);
    if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0) {
      code.start = start;
      code.code_size = segment.p_memsz;
      __builtin___clear_cache(start, start + segment.p_memsz);
    } else if (segment.p_type == PT_GNU_EH_FRAME) {
      const std::span<const char> eh_frame = EhFrameAfter(start);
      code.eh_frame = eh_frame.data();
      code.eh_frame_size = eh_frame.size();
    }
  }
  unspool_jit_handle handle = 0;
  if (const unspool_jit_status status = unspool_jit_register(&code, &handle))
    Fail(std::string("registering: ") + unspool_jit_status_name(status));

  std::vector<Link> moved;
  moved.reserve(links.size());
  for (const Link link : links)
    moved.push_back(reinterpret_cast<Link>(
        copy + (reinterpret_cast<const char*>(link) - original)));
  return moved;
}

}  // namespace unspool::bench
