#include "unwind/jit/gdb_descriptors.h"

#include <string_view>

#include "elf/symbols.h"
#include "jitreg/gdb/list.h"

namespace unspool {
namespace {

constexpr std::string_view kSymbol = "__jit_debug_descriptor";

// These two return 0 if there is no descriptor.

[[gnu::noinline]] uint64_t SearchExports(AddressSpace& space,
                                         const Module& module) {
  ByteSource bytes(module.mapping, space.memory());
  const auto image = elf::Image::Open(bytes, module.identity.placement.header);
  const auto symbol =
      image ? elf::FindExportedSymbol(*image, module.bias, kSymbol)
            : std::nullopt;
  return symbol ? module.bias + symbol->st_value : 0;
}

[[gnu::noinline]] uint64_t SearchSymtab(const Module& module,
                                        const File& file) {
  ByteSource bytes(file.extent(), MemoryReader::From(file));
  const auto image = elf::Image::Open(bytes, 0);
  const auto symbol =
      image ? elf::FindVariable(*image, kSymbol, sizeof(jitreg::GdbDescriptor))
            : std::nullopt;
  return symbol ? module.bias + symbol->st_value : 0;
}

}  // namespace

std::optional<uint64_t> FindGdbDescriptor(AddressSpace& space,
                                          const Module& module) {
  if (const uint64_t address = SearchExports(space, module)) return address;
  File file;
  const int error = space.OpenModuleFile(module, &file);
  if (IsShortage(error)) {
    return std::nullopt;
  }
  return error == 0 ? SearchSymtab(module, file) : 0;
}

}  // namespace unspool
