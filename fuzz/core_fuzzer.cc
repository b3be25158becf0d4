// A core file, read and walked as unspool stack does, but with no other file.
#include <algorithm>
#include <array>

#include "fuzz/harness.h"
#include "remote/core/core_file.h"
#include "remote/mapped_modules.h"
#include "remote/remote_space.h"
#include "unwind/context.h"

namespace unspool::fuzz {

void Fuzz(Input input) {
  const Memory file = {input, 0};
  const auto core = [&] {
    const StepLimit limit(10'000 + 500 * input.size());
    return remote::CoreFile::Open(MemoryReader::From(file), input.size());
  }();
  if (!core.ok()) return FUZZ_CHECK(!core.status().message().empty());
  FUZZ_CHECK(!core->threads().empty());
  FUZZ_CHECK(std::ranges::is_sorted(
      core->mappings(), {},
      [](const remote::Mapping& each) { return each.addresses.start; }));

  const MemoryReader memory = MemoryReader::From(*core);
  remote::RemoteSpace space(memory);
  for (const remote::MappedModule& module :
       FindMappedModules(core->mappings(), memory))
    space.AddModule(module.header(), "");
  remote::RemoteThread thread;
  cpu::LoadContext(core->threads()[0].registers.context, &thread.first_frame);
  std::array<unspool_frame, 16> frames;
  const unspool_result result = space.Capture(thread, frames, 0, nullptr);
  FUZZ_CHECK(result.count > 0 &&
             frames[0].sp == thread.first_frame.registers.sp());
}

}  // namespace unspool::fuzz
