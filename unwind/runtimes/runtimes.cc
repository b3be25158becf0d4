#include "unwind/runtimes/runtimes.h"

#include "elf/symbols.h"

namespace unspool {
namespace {

[[gnu::noinline]] void ExamineModule(AddressSpace& space, uint64_t address) {
  Module module;
  if (!space.FindModule(address, Pinned::kNo, &module)) return;
  ByteSource bytes(module.mapping, space.memory());
  const auto image = elf::Image::Open(bytes, module.identity.placement.header);
  if (!image) return;
  Runtimes& runtimes = space.runtimes();
  // v8::V8::GetVersion()
  if (elf::FindExportedSymbol(*image, module.bias, "_ZN2v82V810GetVersionEv")) {
    runtimes.v8_start.store(module.mapping.start, std::memory_order_relaxed);
    runtimes.v8_end.store(module.mapping.end, std::memory_order_relaxed);
  }
  runtimes.jvm.Examine(space.memory(), *image, module.bias);
}

}  // namespace

void FindRuntimes(AddressSpace& space) { space.ForEachModule(ExamineModule); }

void FindRuntimesIfDue(AddressSpace& space) {
  constexpr uint32_t kLongestWait = 4096;
  Runtimes& runtimes = space.runtimes();
  if (runtimes.jvm.is_found() || !runtimes.v8_module().empty()) return;
  const uint32_t seen =
      runtimes.unexplained_frames.fetch_add(1, std::memory_order_relaxed);
  if (seen == 0 || seen == 16 || seen == 256 || seen % kLongestWait == 0)
    FindRuntimes(space);
}

}  // namespace unspool
