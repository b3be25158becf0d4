#include "unwind/modules/exports.h"

#include "elf/symbols.h"

namespace unspool {

AddressRange FindExport(AddressSpace& space, uint64_t address,
                        std::string_view name) {
  Module module;
  if (!space.FindModule(address, Pinned::kNo, &module)) return {};
  ByteSource memory(module.mapping, space.memory());
  const auto image = elf::Image::Open(memory, module.identity.placement.header);
  const auto symbol =
      image ? elf::FindExportedSymbol(*image, module.bias, name) : std::nullopt;
  return symbol ? AddressRange::Sized(module.bias + symbol->st_value,
                                      symbol->st_size)
                : AddressRange{};
}

}  // namespace unspool
