#include "jitreg/perf/jitdump_cfi.h"

#include <cstring>
#include <initializer_list>

#include "base/sync/block.h"
#include "cfi/dwarf.h"
#include "cfi/row_reader.h"
#include "jitreg/perf/jitdump_format.h"

namespace unspool::jitreg {
namespace {

constexpr uint8_t kPcRelative4 = cfi::kPePcRelative | cfi::kPeSdata4;

// Appends to bytes that start at `address`.
class CfiWriter {
 public:
  CfiWriter(uint64_t address, ScratchVector<uint8_t>* out)
      : address_(address), out_(*out) {}

  uint64_t here() const { return address_ + out_.size(); }

  void PutBytes(std::initializer_list<uint8_t> bytes) {
    out_.Append(std::span(bytes));
  }
  void PutWord(uint32_t value) { out_.Append(BytesOf(value)); }

  // Writes an FDE with a CIE of its own, and returns its address.
  std::optional<uint64_t> PutFde(ByteSource& source, const cfi::Fde& fde,
                                 uint64_t code_size) {
    const cfi::Cie& cie = fde.cie;
    // Each must be a LEB128 number of one byte, as in all real CFI.
    if (cie.code_alignment > 127 || cie.data_alignment < -64 ||
        cie.data_alignment > 63 || cie.is_signal_frame) {
      return std::nullopt;
    }
    const uint64_t cie_address = StartEntry();
    PutWord(0);
    PutBytes({1, 'z', 'R', '\0', static_cast<uint8_t>(cie.code_alignment),
              static_cast<uint8_t>(cie.data_alignment & 0x7f),
              cie.return_address_register, 1, kPcRelative4});
    if (!FinishEntry(cie_address, source, cie.instructions)) {
      return std::nullopt;
    }

    const uint64_t fde_address = StartEntry();
    PutWord(here() - cie_address);
    PutWord(fde.code.start - here());
    PutWord(code_size);
    PutBytes({0});
    if (!FinishEntry(fde_address, source, fde.instructions)) {
      return std::nullopt;
    }
    return fde_address;
  }

 private:
  uint64_t StartEntry() {
    PutWord(0);
    return here() - 4;
  }

  bool FinishEntry(uint64_t entry, ByteSource& source,
                   AddressRange instructions) {
    const size_t size = instructions.size();
    if (!out_.Resize(out_.size() + size) ||
        (size != 0 &&
         !source.Read(instructions.start, out_.end() - size, size))) {
      return false;
    }
    while (out_.size() % 4 != 0 && out_.ok()) PutBytes({cfi::kCfaNop});
    const uint32_t length = here() - entry - 4;
    if (out_.ok()) std::memcpy(&out_[entry - address_], &length, 4);
    return out_.ok();
  }

  uint64_t address_;
  ScratchVector<uint8_t>& out_;
};

// DW_CFA_set_loc holds an address, which a copy of its bytes gets wrong.
bool HasSameRows(const cfi::FrameSection& section, const cfi::Fde& fde,
                 std::span<const uint8_t> copied, uint64_t copied_address,
                 uint64_t fde_address) {
  ByteSource bytes(copied, copied_address);
  cfi::FrameSection copied_section(bytes, {.start = copied_address});
  const std::optional<cfi::Fde> copy = copied_section.ReadFde(fde_address);
  if (!copy) return false;
  cfi::RowReader expected(section, fde);
  cfi::RowReader actual(copied_section, *copy);
  while (actual.Next()) {
    if (!expected.Next() ||
        actual.code() != expected.code().Intersection(copy->code)) {
      return false;
    }
  }
  return actual.ok();
}

}  // namespace

bool IsPlausibleCfi(std::span<const uint8_t> eh_frame, AddressRange code) {
  const uint64_t address = jitdump::EhFrameAddress(code);
  ByteSource bytes(eh_frame, address);
  cfi::FrameSection section(bytes, {.start = address});
  uint64_t covered_end = code.start;
  // Many FDEs that share a long CIE would take quadratic time.
  uint64_t budget = 16 * eh_frame.size();
  bool plausible = true;
  bool changes = false;
  const auto check = [&](uint64_t fde_address) {
    if (!plausible) return;
    const std::optional<cfi::Fde> fde = section.ReadFde(fde_address);
    plausible = fde && !fde->code.empty() && fde->code.end <= address &&
                (covered_end == code.start ? fde->code.start == code.start
                                           : fde->code.start >= covered_end) &&
                fde->cie.instructions.size() <= budget;
    if (!fde || !plausible) return;
    covered_end = fde->code.end;
    budget -= fde->cie.instructions.size();
    cfi::RowReader reader(section, *fde);
    while (reader.Next()) changes |= reader.code().start != fde->code.start;
    plausible = reader.ok();
  };
  return section.ForEachFde(check) && plausible && changes;
}

std::optional<uint64_t> EncodeCfi(const cfi::FrameSection& section,
                                  std::span<const cfi::Fde> fdes,
                                  AddressRange code,
                                  ScratchVector<uint8_t>* out) {
  const uint64_t address = jitdump::EhFrameAddress(code);
  out->Resize(0);
  CfiWriter writer(address, out);
  // Pairs of a function's address and its FDE's.
  ScratchVector<uint64_t> search_table;
  for (const cfi::Fde& fde : fdes) {
    const std::optional<uint64_t> written =
        writer.PutFde(section.bytes(), fde, fde.code.Intersection(code).size());
    if (!written ||
        !HasSameRows(section, fde, out->bytes(), address, *written)) {
      return std::nullopt;
    }
    search_table.Append(fde.code.start);
    search_table.Append(*written);
  }
  writer.PutWord(0);

  const uint64_t header = writer.here();
  writer.PutBytes(
      {1, kPcRelative4, cfi::kPeUdata4, cfi::kPeDataRelative | cfi::kPeSdata4});
  writer.PutWord(address - writer.here());
  writer.PutWord(fdes.size());
  for (const uint64_t target : search_table) writer.PutWord(target - header);
  if (!out->ok() || !search_table.ok() ||
      writer.here() - code.start > INT32_MAX) {
    return std::nullopt;
  }
  return writer.here() - header;
}

}  // namespace unspool::jitreg
