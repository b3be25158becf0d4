#include "jitreg/registry/frames_description.h"

#include <algorithm>
#include <cstring>

#include "cfi/row_reader.h"

namespace unspool::jitreg {
namespace {

// A JIT may cover a whole code area with one FDE, only to give it a personality
// routine. LuaJIT's has no CFA. Another kind keeps the CIE's rule for a
// function's entry, which is true of nothing but a small leaf.
bool IsPlaceholder(const cfi::FrameSection& section, const cfi::Fde& fde) {
  constexpr uint64_t kMaxLeafSize = 4096;
  cfi::RowReader reader(section, fde);
  if (!reader.Next() || reader.code() != fde.code || reader.row().is_root()) {
    return false;
  }
  return reader.row().cfa_kind == cfi::CfaKind::kUndefined ||
         (fde.code.size() > kMaxLeafSize &&
          cfi::CompactRule::FromRow(reader.row(), section.bytes()) ==
              cfi::CompactRule::FromFrameSize(0, 0));
}

}  // namespace

bool FramesDescription::Append(ByteSource& memory, AddressRange range) {
  const size_t offset = copy_.size();
  return range.size() < RecordBuilder::kMaxSize &&
         copy_.Resize(offset + range.size()) &&
         memory.Read(range.start, copy_.begin() + offset, range.size());
}

bool FramesDescription::CopySection(cfi::FrameSection& section) {
  address_ = section.layout().start;
  AddressRange range = {address_, address_};
  bool is_sound = true;
  const bool ends = section.ForEachFde([&](uint64_t address) {
    const std::optional<cfi::Fde> fde = section.ReadFde(address);
    if (fde) range.end = fde->instructions.end;
    is_sound &= fde.has_value();
  });
  return ends && is_sound && Append(section.bytes(), range);
}

// Other FDEs lie between this one and its CIE. The copy puts the CIE directly
// before it, so that the FDE keeps its address.
bool FramesDescription::CopyFde(ByteSource& memory, uint64_t address,
                                const cfi::Fde& fde) {
  ByteCursor cursor(memory, {address, fde.instructions.end});
  if (cursor.Read<uint32_t>() == UINT32_MAX) cursor.Skip(sizeof(uint64_t));
  const uint64_t pointer_address = cursor.position();
  const AddressRange cie = {pointer_address - cursor.Read<int32_t>(),
                            fde.cie.instructions.end};
  if (!cursor.ok() || !Append(memory, cie) ||
      !Append(memory, {address, fde.instructions.end})) {
    return false;
  }
  address_ = address - cie.size();
  const uint32_t distance = pointer_address - address_;
  std::memcpy(&copy_[distance], &distance, sizeof distance);
  return true;
}

unspool_jit_status FramesDescription::Read(ByteSource& memory,
                                           uint64_t address) {
  cfi::FrameSection section(memory, {.start = address});
  const std::optional<cfi::Fde> fde = section.ReadFde(address);
  if (fde ? CopyFde(memory, address, *fde) : CopySection(section)) {
    return Describe();
  }
  return copy_.ok() ? UNSPOOL_JIT_MALFORMED_CFI : UNSPOOL_JIT_OUT_OF_MEMORY;
}

unspool_jit_status FramesDescription::Describe() {
  ByteSource bytes(copy_.bytes(), address_);
  cfi::FrameSection section(bytes, {.start = address_});
  ScratchVector<AddressRange> functions;
  AddressRange span;
  section.ForEachFde([&](uint64_t address) {
    const std::optional<cfi::Fde> fde = section.ReadFde(address);
    if (!fde || fde->code.empty() || IsPlaceholder(section, *fde)) return;
    functions.Append(fde->code);
    span = span.Hull(fde->code);
  });
  if (!functions.ok()) return UNSPOOL_JIT_OUT_OF_MEMORY;
  if (span.empty()) return UNSPOOL_JIT_CFI_MISSES_CODE;

  // Code of other sections may lie between the functions.
  builder_.emplace(span);
  std::ranges::sort(functions, {}, &AddressRange::start);
  uint64_t end = 0;
  for (const AddressRange& code : functions) {
    builder_->AddRange({std::max(code.start, end), code.end});
    end = std::max(end, code.end);
  }
  builder_->SetCfi(copy_.bytes(), address_, cfi::FrameFormat::kEhFrame);
  return UNSPOOL_JIT_OK;
}

}  // namespace unspool::jitreg
