#include "unwind/exports.h"

#include "base/checked_memory.h"
#include "elf/symbols.h"
#include "unwind/known_modules.h"

namespace unspool {

AddressRange FindExport(uint64_t address, std::string_view name) {
  Module module;
  if (!FindModule(address, Pinned::kNo, &module)) return {};
  ByteSource memory(module.mapping, CheckedCopier());
  const auto image = elf::Image::Open(memory, module.identity.placement.header);
  const auto symbol =
      image ? elf::FindExportedSymbol(*image, module.bias, name) : std::nullopt;
  return symbol ? AddressRange::Sized(module.bias + symbol->st_value,
                                      symbol->st_size)
                : AddressRange{};
}

}  // namespace unspool
