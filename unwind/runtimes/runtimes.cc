#include "unwind/runtimes/runtimes.h"

#include "elf/symbols.h"

namespace unspool {
namespace {

[[gnu::noinline]] void ExamineModule(AddressSpace& space, uint64_t address) {
  Runtimes& runtimes = space.runtimes();
  Module module;
  if (!space.FindModule(address, Pinned::kNo, &module))
    return runtimes.postponed.store(address, std::memory_order_relaxed);
  ByteSource bytes(module.mapping, space.memory());
  const auto image = elf::Image::Open(bytes, module.identity.placement.header);
  if (!image) return;
  // v8::V8::GetVersion()
  if (elf::FindExportedSymbol(*image, module.bias, "_ZN2v82V810GetVersionEv")) {
    runtimes.v8_start.store(module.mapping.start, std::memory_order_relaxed);
    runtimes.v8_end.store(module.mapping.end, std::memory_order_relaxed);
  }
  if (!runtimes.jvm.Examine(space.memory(), *image, module.bias))
    runtimes.postponed.store(address, std::memory_order_relaxed);
}

[[gnu::noinline]] bool IsReady(AddressSpace& space, uint64_t address) {
  Module module;
  return space.FindModule(address, Pinned::kNo, &module);
}

}  // namespace

void FindRuntimes(AddressSpace& space) {
  Runtimes& runtimes = space.runtimes();
  const uint64_t version = space.ModulesVersion();
  // First, so that other threads do not all search at once.
  const uint64_t examined =
      runtimes.examined_version.exchange(version, std::memory_order_relaxed);
  const bool knows_the_old =
      runtimes.postponed.exchange(0, std::memory_order_relaxed) == 0 &&
      version != 0 && examined != 0 && !runtimes.jvm.may_be_misread();
  // One more, for a library that is listed before it is counted.
  space.ForEachModule(ExamineModule,
                      knows_the_old ? version - examined + 1 : UINT64_MAX);
  runtimes.jvm.NoteIfStarted(space.memory());
}

void FindRuntimesIfDue(AddressSpace& space) {
  Runtimes& runtimes = space.runtimes();
  const uint64_t version = space.ModulesVersion();
  const uint64_t postponed = runtimes.postponed.load(std::memory_order_relaxed);
  if (version != 0 &&
      (version != runtimes.examined_version.load(std::memory_order_relaxed) ||
       (postponed != 0 && IsReady(space, postponed))))
    return FindRuntimes(space);
  runtimes.jvm.NoteIfStarted(space.memory());
}

}  // namespace unspool
