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

void FindRuntimes(AddressSpace& space) {
  Runtimes& runtimes = space.runtimes();
  const uint64_t version = space.ModulesVersion();
  // First, so that other threads do not all search at once.
  const uint64_t examined =
      runtimes.examined_version.exchange(version, std::memory_order_relaxed);
  const bool knows_the_old =
      version != 0 && examined != 0 && !runtimes.jvm.is_of_unknown_version();
  // One more, for a library that was listed but not yet ready last time.
  space.ForEachModule(ExamineModule,
                      knows_the_old ? version - examined + 1 : UINT64_MAX);
  runtimes.jvm.NoteIfStarted(space.memory());
}

void FindRuntimesIfDue(AddressSpace& space) {
  Runtimes& runtimes = space.runtimes();
  runtimes.jvm.NoteIfStarted(space.memory());
  if (const uint64_t version = space.ModulesVersion();
      version != 0 &&
      version != runtimes.examined_version.load(std::memory_order_relaxed))
    FindRuntimes(space);
}

}  // namespace unspool
