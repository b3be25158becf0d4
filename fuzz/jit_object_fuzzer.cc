// A JIT's ELF object with its relocations: registered, and read where it lies
// as one that is listed for GDB.
#include <algorithm>
#include <vector>

#include "fuzz/harness.h"
#include "fuzz/record_check.h"
#include "jitreg/gdb/object.h"
#include "jitreg/gdb/object_memory.h"
#include "jitreg/registry/registry.h"

namespace unspool::fuzz {
namespace {

constexpr uint64_t kObjectAddress = 0x7000'0000'0000;

// The object, and its code with some bytes changed, as by a linker.
struct Process {
  bool Read(uint64_t address, void* out, size_t size) const {
    if (object.Read(address, out, size)) return true;
    if (!listed.code.Contains(address, size) ||
        !object.Read(address - listed.code.start + listed.code_copy, out, size))
      return false;
    std::replace(static_cast<uint8_t*>(out), static_cast<uint8_t*>(out) + size,
                 0, 1);
    return true;
  }

  Memory object;
  jitreg::GdbJitObject listed = {};
};

std::vector<jitreg::GdbJitObject> CodeRangesOf(const Memory& object) {
  constexpr size_t kMaxRanges = 3;
  std::vector<jitreg::GdbJitObject> ranges;
  jitreg::ReadObjectAt(
      MemoryReader::From(object), object.range(), [&](const elf::Image& image) {
        jitreg::ForEachCodeRange(
            image, [&](AddressRange code, AddressRange contents) {
              if (ranges.size() < kMaxRanges)
                ranges.push_back(
                    {0, 0, object.range(), code,
                     contents.size() == code.size() ? contents.start : 0});
            });
      });
  return ranges;
}

void ReadAsListed(const Process& process, uint64_t address) {
  const StepLimit limit(200'000 + 1000 * process.object.bytes.size());
  const MemoryReader memory = MemoryReader::From(process);
  jitreg::GdbJitFde fde;
  if (CodeMatches(memory, process.listed, address) &&
      FindGdbJitFde(memory, process.listed, address, &fde)) {
    FUZZ_CHECK(fde.fde.code.Contains(address));
    FUZZ_CHECK(jitreg::GdbJitRow(memory, fde, address).lookup() !=
               cfi::RowLookup::kNotCovered);
  }
  unspool_jit_location location = {};
  char name[8] = {};
  LocateInGdbJitObject(memory, process.listed, address, {&location, name, {}});
  FUZZ_CHECK(address - location.start < location.code_size);
}

void CheckRegistered(Input input, uint64_t address) {
  CheckRecord(UNSPOOL_JIT_SOURCE_REGISTERED, address);
  std::vector<uint8_t> copy(input.size());
  unspool_jit_object object = {};
  object.size = sizeof object;
  FUZZ_CHECK(unspool_jit_read_object(address, &object, 0, copy.data(),
                                     copy.size()) == UNSPOOL_JIT_OK);
  FUZZ_CHECK(std::ranges::equal(copy, input));
}

}  // namespace

void Fuzz(Input input) {
  const Memory object = {input, kObjectAddress};
  const std::vector<jitreg::GdbJitObject> ranges = CodeRangesOf(object);
  for (const jitreg::GdbJitObject& listed : ranges)
    ReadAsListed(
        {object, listed},
        listed.code.start + std::min<uint64_t>(listed.code.size() / 2, 20));

  unspool_jit_handle handle = 0;
  unspool_jit_status status;
  {
    // A table has a word for each 4 KiB of up to 2 GiB.
    const StepLimit limit(5'000'000 + 1000 * input.size());
    status = unspool_jit_register_object(input.data(), input.size(), &handle);
  }
  FUZZ_CHECK(unspool_jit_status_name(status) != std::string_view("unknown"));
  if (status == UNSPOOL_JIT_OK) {
    FUZZ_CHECK(!ranges.empty());
    CheckRegistered(input, ranges[0].code.start);
    FUZZ_CHECK(unspool_jit_unregister(handle) == UNSPOOL_JIT_OK);
  }
  for (const jitreg::GdbJitObject& listed : ranges)
    FUZZ_CHECK(
        !jitreg::FindRecord(UNSPOOL_JIT_SOURCE_REGISTERED, listed.code.start));
}

}  // namespace unspool::fuzz
