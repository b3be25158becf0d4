#include "interpose/libunwind/x86_64/real_libunwind.h"

#include <dlfcn.h>
#include <unspool/unspool.h>

#include <atomic>
#include <iterator>

#include "elf/symbols.h"
#include "interpose/function_bounds.h"

namespace unspool::libunwind {

// For getcontext.S.
[[gnu::used]] void* real_getcontext asm("unspool_real_getcontext") = nullptr;

namespace {

// Every libunwind exports it, and we do not.
constexpr char kTelltale[] = "_ULx86_64_dwarf_search_unwind_table";

// These order no other data.
// Any address in it.
std::atomic<uint64_t> real_library = 0;
// The IDs of modules that are known not to be a libunwind, by those IDs.
std::atomic<uint64_t> ordinary_modules[16];

// The module must be sure to stay.
uint64_t FindExportOf(const unspool_module& module, std::string_view name) {
  ByteSource bytes({module.start, module.end}, MemoryReader::InPlace());
  const auto image = elf::Image::Open(bytes, module.header);
  const auto first = image ? image->SegmentOfHeader() : std::nullopt;
  if (!first) return 0;
  const uint64_t bias = module.header - first->p_vaddr;
  const auto symbol = elf::FindExportedSymbol(*image, bias, name);
  return symbol ? bias + symbol->st_value : 0;
}

// For cursors that the program has from it directly, as from unw_init_remote.
[[gnu::constructor]] void FindLoadedLibunwind() {
  if (void* found = dlsym(RTLD_NEXT, kTelltale)) {
    real_library = reinterpret_cast<uint64_t>(found);
    real_getcontext = dlsym(RTLD_NEXT, "_Ux86_64_getcontext");
    JoinRealAddressSpace();
  } else {
    dlerror();
  }
}

}  // namespace

bool IsRealLibunwind(uint64_t caller) {
  const unspool_frame frame = {caller, 0, UNSPOOL_METHOD_REGISTERS, 1};
  unspool_module module = {};
  module.size = sizeof module;
  if (unspool_identify(&frame, &module) != 0) return false;
  std::atomic<uint64_t>& known =
      ordinary_modules[module.id % std::size(ordinary_modules)];
  if (known.load(std::memory_order_relaxed) == module.id) return false;
  const uint64_t found = FindExportOf(module, kTelltale);
  if (found != 0) {
    real_library = found;
  } else {
    known.store(module.id, std::memory_order_relaxed);
  }
  return found != 0;
}

uint64_t RealSymbol(std::string_view name) {
  unspool_module module;
  if (real_library == 0 ||
      !interpose::IdentifyAnyAddress(real_library, &module))
    return 0;
  // A cursor of its own is in use, so it cannot be closed now.
  return FindExportOf(module, name);
}

}  // namespace unspool::libunwind
