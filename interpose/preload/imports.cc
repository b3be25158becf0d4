#include "interpose/preload/imports.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <atomic>
#include <span>

#include "elf/symbols.h"
#include "unwind/self/loader.h"

#ifdef __x86_64__
#include <Zydis/Zydis.h>

#include "base/text/text_writer.h"
#endif

namespace unspool::preload {

struct Import {
  std::atomic<uint64_t> address;
  const char* name;
};

#pragma GCC visibility push(hidden)
extern "C" {
extern Import unspool_libc_imports[], unspool_libc_imports_end[];
extern Import unspool_zydis_imports[], unspool_zydis_imports_end[];

// To Zydis's callers, this is a failure.
[[gnu::used]] int64_t UnspoolMissingImport() { return -1; }
}
#pragma GCC visibility pop

// Only glibc has it, and nobody else defines it.
[[gnu::weak, gnu::visibility("default")]] void FunctionOfGlibc() asm(
    "gnu_get_libc_release");

bool BindLibc() {
  if (FunctionOfGlibc == nullptr || !HasFindObject()) return false;
  const std::optional<LoadedObject> libc =
      FindLibrary(reinterpret_cast<uint64_t>(FunctionOfGlibc));
  if (!libc) return false;
  const uint64_t bias = reinterpret_cast<link_map*>(libc->link_map)->l_addr;
  ByteSource memory(kAllAddresses, MemoryReader::InPlace());
  const auto image = elf::Image::Open(memory, libc->placement.header);
  return image && std::all_of(+unspool_libc_imports, +unspool_libc_imports_end,
                              [&](Import& entry) {
                                const auto symbol = elf::FindExportedSymbol(
                                    *image, bias, entry.name);
                                if (symbol)
                                  entry.address = bias + symbol->st_value;
                                return symbol.has_value();
                              });
}

void BindZydis() {
#ifdef __x86_64__
  char name[32];
  BoundedText soname(name);
  TextWriter(&soname)
      .Put("libZydis.so.")
      .Decimal(ZYDIS_VERSION_MAJOR(ZYDIS_VERSION))
      .Put('.')
      .Decimal(ZYDIS_VERSION_MINOR(ZYDIS_VERSION));
  // Its symbols stay out of the program's sight, and its calls go to libc.
  void* zydis = dlopen(name, RTLD_NOW | RTLD_LOCAL | RTLD_DEEPBIND);
  if (zydis == nullptr) return void(dlerror());
  // The decoders come first in the table, and must be bound last.
  const std::span imports(+unspool_zydis_imports, +unspool_zydis_imports_end);
  for (auto entry = imports.rbegin(); entry != imports.rend(); ++entry) {
    if (void* found = dlsym(zydis, entry->name))
      entry->address = reinterpret_cast<uint64_t>(found);
  }
#endif
}

}  // namespace unspool::preload
