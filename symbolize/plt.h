// The stubs through which a module calls into others. No symbol names them.
#ifndef UNSPOOL_SYMBOLIZE_PLT_H_
#define UNSPOOL_SYMBOLIZE_PLT_H_

#include <cstdint>
#include <vector>

#include "base/address_range.h"
#include "symbolize/elf_file.h"

namespace unspool::symbolize {

struct PltTarget {
  // In .dynstr. 0 for one of the module's own indirect functions.
  uint32_t name;
  // Then this is the address of its resolver, where its symbol is.
  uint64_t resolver = 0;
};

struct PltStub {
  AddressRange code;
  PltTarget target;
};

// For x86-64 and AArch64. Leaves out whatever is damaged.
std::vector<PltStub> FindPltStubs(const ElfFile& file, const Loading& loading);

}  // namespace unspool::symbolize

#endif  // UNSPOOL_SYMBOLIZE_PLT_H_
