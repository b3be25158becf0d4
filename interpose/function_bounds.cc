#include "interpose/function_bounds.h"

#include <unspool/jit.h>

#include "base/memory/checked_memory.h"
#include "cfi/find_row.h"
#include "cfi/search_table.h"
#include "unwind/modules/describe.h"
#include "unwind/modules/module_cfi.h"

namespace unspool::interpose {

bool IdentifyAnyAddress(uint64_t address, unspool_module* module) {
  // As a guess, it need not be on this thread's stack.
  const unspool_frame frame = {address, 0, UNSPOOL_METHOD_GUESS, 0};
  *module = {};
  module->size = sizeof *module;
  return unspool_identify(&frame, module) == 0;
}

AddressRange FunctionOf(const unspool_frame& frame) {
  const uint64_t address = frame.pc - frame.is_return_address;
  unspool_jit_location generated = {};
  generated.size = sizeof generated;
  if (unspool_jit_locate(address, &generated, nullptr, 0, nullptr, 0) ==
      UNSPOOL_JIT_OK)
    return AddressRange::Sized(generated.start, generated.code_size);

  unspool_module loaded;
  if (!IdentifyAnyAddress(address, &loaded)) return {};
  const MemoryReader memory =
      loaded.is_permanent != 0 ? MemoryReader::InPlace() : CheckedReader();
  Module module;
  if (!DescribeModule({loaded.header}, memory, memory, &module) ||
      module.eh_frame_start == 0)
    return {};
  ByteSource header_bytes(module.eh_frame_hdr, memory);
  const cfi::SearchTable table(header_bytes);
  ByteSource bytes(module.eh_frame_bytes, memory);
  cfi::FrameSection section(bytes, EhFrameLayout(module, CheckedReader()));
  cfi::Fde fde;
  return cfi::FindFde(section, &table, address, &fde) == cfi::RowLookup::kFound
             ? fde.code
             : AddressRange{};
}

}  // namespace unspool::interpose
