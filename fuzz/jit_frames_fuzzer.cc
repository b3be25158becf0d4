// A JIT's bare .eh_frame: given with a size, and with none as to
// __register_frame. Its first byte says where the second call starts reading.
#include <algorithm>

#include "cfi/find_row.h"
#include "fuzz/harness.h"
#include "fuzz/record_check.h"
#include "jitreg/registry/registry.h"

namespace unspool::fuzz {
namespace {

constexpr AddressRange kPages = {0x2000'0000, 0x2000'4000};
// Seeds have their code just before their CFI.
constexpr AddressRange kCode = {kPages.start - 0x2000, kPages.end};

// The copy in the record must give the rules that its table does.
void CheckRules(unspool_jit_source source, uint64_t address) {
  const auto found = jitreg::FindRecord(source, address);
  if (!found) return;
  ByteSource bytes(found->record.cfi_range(), found->record.cfi_reader());
  cfi::FrameSection section(bytes, found->record.cfi_layout());
  cfi::Row row;
  const cfi::RowLookup lookup = cfi::FindRow(section, nullptr, address, &row);
  FUZZ_CHECK(lookup != cfi::RowLookup::kMalformed);
  FUZZ_CHECK(found->record.RuleAt(address) ==
             (lookup == cfi::RowLookup::kFound
                  ? cfi::CompactRule::FromRow(row, bytes)
                  : cfi::CompactRule::None()));
  CheckRecord(source, address);
}

// An address in the code of the first FDE at or after `start`.
uint64_t SomeAddress(Input frames, uint64_t start) {
  ByteSource bytes(frames, reinterpret_cast<uint64_t>(frames.data()));
  cfi::FrameSection section(bytes, {.start = start});
  uint64_t found = 0;
  section.ForEachFde([&](uint64_t address) {
    if (found != 0) return;
    if (const auto fde = section.ReadFde(address))
      found = fde->code.start + fde->code.size() / 2;
  });
  return found;
}

}  // namespace

void Fuzz(Input input) {
  static const std::span<uint8_t> pages = MapFixed(kPages);
  if (input.size() < 2 || input.size() > pages.size()) return;
  const StepLimit limit(8'000'000 + 8000 * input.size());
  // It ends where the memory does.
  std::ranges::fill(pages, 0);
  const std::span<uint8_t> frames = pages.last(input.size() - 1);
  std::ranges::copy(input.subspan(1), frames.begin());

  const uint8_t* const entry = &frames[input[0] % frames.size()];
  const uint64_t address =
      SomeAddress(frames, reinterpret_cast<uint64_t>(entry));
  const unspool_jit_status status = unspool_jit_register_frames(entry, entry);
  CheckRules(UNSPOOL_JIT_SOURCE_REGISTER_FRAME, address);
  FUZZ_CHECK(
      unspool_jit_unregister_frames(entry) ==
      (status == UNSPOOL_JIT_OK ? UNSPOOL_JIT_OK : UNSPOOL_JIT_STALE_HANDLE));
  FUZZ_CHECK(!jitreg::FindRecord(UNSPOOL_JIT_SOURCE_REGISTER_FRAME, address));

  unspool_jit_code code = {};
  code.size = sizeof code;
  code.start = reinterpret_cast<const void*>(kCode.start);
  code.code_size = kCode.size();
  code.name = "frames";
  code.unwind = UNSPOOL_JIT_UNWIND_EH_FRAME;
  code.eh_frame = frames.data();
  code.eh_frame_size = frames.size();
  unspool_jit_handle handle = 0;
  if (unspool_jit_register(&code, &handle) != UNSPOOL_JIT_OK) return;
  CheckRules(UNSPOOL_JIT_SOURCE_REGISTERED, address);
  FUZZ_CHECK(unspool_jit_unregister(handle) == UNSPOOL_JIT_OK);
}

}  // namespace unspool::fuzz
