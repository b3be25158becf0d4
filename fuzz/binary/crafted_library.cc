#include "fuzz/binary/crafted_library.h"

#include <elf.h>

#include <algorithm>

#include "analysis/analysis.h"
#include "base/cpu.h"
#include "base/sync/block.h"
#include "cfi/find_row.h"

namespace unspool::fuzz {
namespace {

constexpr uint64_t kBase = CraftedLibrary::kBase;
constexpr uint64_t kHeaderOffset = 0x400;
constexpr uint64_t kEhFrameOffset = 0x600;
constexpr uint64_t kCodeOffset = CraftedLibrary::kCode.start - kBase;
constexpr uint64_t kDebugFrameOffset = CraftedLibrary::kCode.end - kBase;
constexpr char kSectionNames[] = "\0.eh_frame\0.debug_frame";

// All that comes before the CFI.
struct Headers {
  Elf64_Ehdr file;
  Elf64_Phdr segments[5];
  Elf64_Shdr sections[4];
  Elf64_Dyn dynamic[3];
  Elf64_Sym null_symbol;
  Elf64_Nhdr note;
  char note_name[4];
  uint64_t build_id[2];
  char section_names[sizeof kSectionNames];
};
static_assert(sizeof(Headers) <= kHeaderOffset);

void Append(Bytes& out, Input bytes) {
  out.insert(out.end(), bytes.begin(), bytes.end());
}

void AppendEntry(Bytes& section, uint32_t id, Input body) {
  Append(section, BytesOf<uint32_t>(4 + body.size()));
  Append(section, BytesOf(id));
  Append(section, body);
}

// As a compiler writes it, with absolute addresses.
Bytes UsualCie(bool is_signal_frame) {
  Bytes cie = {1,    'z',
               'R',  'B',
               0,    1,
               0x78, cpu::kPcRegister,
               1,    0,
               0x0c, cpu::kSpRegister,
               8,    0x80 | cpu::kPcRegister,
               1};
  if (is_signal_frame) cie[3] = 'S';
  return cie;
}

Elf64_Phdr Segment(uint32_t type, uint32_t flags, uint64_t offset,
                   uint64_t size) {
  return {type,           flags, offset, kBase + offset,
          kBase + offset, size,  size,   type == PT_LOAD ? 0x1000U : 4U};
}

Elf64_Shdr Section(uint32_t name, uint32_t type, uint64_t offset,
                   uint64_t size) {
  return {name, type, 0, kBase + offset, offset, size, 0, 0, 1, 0};
}

}  // namespace

CraftedLibrary::CraftedLibrary(const Blueprint& blueprint, uint64_t build_id) {
  Bytes own_cie = UsualCie(false);
  uint8_t linking = 0;
  for (const Part& part : blueprint) {
    if (part.kind == Part::kCie) own_cie = part.bytes;
    if (part.kind == Part::kLinking) linking = part.Byte(0) % 3;
    if (part.kind == Part::kFunction && function_sizes_.size() < kMaxFunctions)
      AddFunction(part, own_cie);
  }
  MakeSearchTable(linking);
  eh_frame_.resize(std::min(eh_frame_.size(), kCodeOffset - kEhFrameOffset));
  for (const Part& part : blueprint) {
    Bytes& section =
        *std::array{&header_, &eh_frame_, &debug_frame_}[part.Byte(0) % 3];
    if (part.kind != Part::kDamage || section.empty()) continue;
    section[part.Pair(1) % section.size()] = part.Byte(3);
    is_plain_ = false;
  }
  Link(build_id);
}

void CraftedLibrary::AddFunction(const Part& function, const Bytes& own_cie) {
  const uint64_t offset = function_sizes_.size() * kFunctionStride;
  std::ranges::copy(function.code(), &code_[offset]);
  function_sizes_.push_back(function.code().size() + 1);
  const uint8_t flags = function.Byte(0);
  if ((flags & Part::kNoCfi) != 0) return;

  const bool is_debug = (flags & Part::kInDebugFrame) != 0;
  Bytes& section = is_debug ? debug_frame_ : eh_frame_;
  const uint64_t cie = section.size();
  AppendEntry(section, is_debug ? UINT32_MAX : 0,
              (flags & Part::kOwnCie) != 0
                  ? own_cie
                  : UsualCie((flags & Part::kSignalFrame) != 0));
  if (!is_debug)
    fdes_.emplace_back(kCode.start + offset,
                       kBase + kEhFrameOffset + section.size());
  is_plain_ &= !is_debug && (flags & Part::kOwnCie) == 0;

  const uint64_t size =
      function_sizes_.back() +
      ((flags & Part::kOverlapsNext) != 0 ? kFunctionStride + 8 : 0);
  Bytes fde;
  Append(fde, BytesOf(kCode.start + offset));
  Append(fde, BytesOf<uint64_t>((flags & Part::kEmptyFde) != 0 ? 0 : size));
  fde.push_back(0);
  Append(fde, function.cfi());
  AppendEntry(section, is_debug ? cie : section.size() + 4 - cie, fde);
}

void CraftedLibrary::MakeSearchTable(uint8_t linking) {
  if (linking == 1) return;
  header_ = {1, 0x1b, 0x03, static_cast<uint8_t>(linking == 2 ? 0xff : 0x3b)};
  Append(header_, BytesOf<uint32_t>(kEhFrameOffset - kHeaderOffset - 4));
  Append(header_, BytesOf<uint32_t>(fdes_.size()));
  for (const auto& [function, fde] : fdes_) {
    Append(header_, BytesOf<uint32_t>(function - kBase - kHeaderOffset));
    Append(header_, BytesOf<uint32_t>(fde - kBase - kHeaderOffset));
  }
}

void CraftedLibrary::Link(uint64_t build_id) {
  constexpr uint64_t kNoteSize =
      offsetof(Headers, section_names) - offsetof(Headers, note);
  Headers headers = {
      {{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
        EV_CURRENT},
       ET_DYN,
       cpu::kElfMachine,
       EV_CURRENT,
       0,
       offsetof(Headers, segments),
       offsetof(Headers, sections),
       0,
       sizeof(Elf64_Ehdr),
       sizeof(Elf64_Phdr),
       5,
       sizeof(Elf64_Shdr),
       4,
       3},
      {Segment(PT_LOAD, PF_R | PF_W, 0, kCodeOffset),
       Segment(PT_LOAD, PF_R | PF_X, kCodeOffset, kCode.size()),
       Segment(PT_DYNAMIC, PF_R, offsetof(Headers, dynamic),
               sizeof Headers::dynamic),
       Segment(PT_NOTE, PF_R, offsetof(Headers, note), kNoteSize),
       Segment(header_.empty() ? PT_NULL : PT_GNU_EH_FRAME, PF_R, kHeaderOffset,
               header_.size())},
      {{},
       Section(1, SHT_PROGBITS, kEhFrameOffset, eh_frame_.size()),
       Section(11, SHT_PROGBITS, kDebugFrameOffset, debug_frame_.size()),
       Section(0, SHT_STRTAB, offsetof(Headers, section_names),
               sizeof kSectionNames)},
      {{DT_SYMTAB, {kBase + offsetof(Headers, null_symbol)}},
       {DT_STRTAB, {kBase + offsetof(Headers, section_names)}},
       {}},
      {},
      {4, sizeof Headers::build_id, NT_GNU_BUILD_ID},
      "GNU",
      {build_id, 0},
      {}};
  std::ranges::copy(kSectionNames, headers.section_names);
  Append(file_, BytesOf(headers));
  for (const auto& [offset, bytes] : {std::pair(kHeaderOffset, &header_),
                                      {kEhFrameOffset, &eh_frame_},
                                      {kCodeOffset, &code_},
                                      {kDebugFrameOffset, &debug_frame_}}) {
    file_.resize(offset);
    Append(file_, *bytes);
  }
}

uint64_t CraftedLibrary::AddressIn(size_t function, size_t offset) const {
  if (function_sizes_.empty()) return kCode.start;
  function %= function_sizes_.size();
  return kCode.start + function * kFunctionStride +
         offset % (function_sizes_[function] + 1);
}

std::optional<cfi::Row> CraftedLibrary::RowAt(uint64_t pc,
                                              bool is_return_address) const {
  cfi::Row row;
  for (const auto& [contents, format] :
       {std::pair(&eh_frame_, cfi::FrameFormat::kEhFrame),
        {&debug_frame_, cfi::FrameFormat::kDebugFrame}}) {
    ByteSource bytes(*contents, kBase + kEhFrameOffset);
    cfi::FrameSection section(bytes,
                              {.format = format, .start = bytes.range().start});
    if (cfi::FindRow(section, nullptr, pc - is_return_address, &row) ==
        cfi::RowLookup::kFound)
      return row;
  }
  ByteSource code(code_, kCode.start);
  if (cfi::InferRow(code,
                    {.pc = pc,
                     .is_return_address = is_return_address,
                     .effort = cfi::Effort::kQuick},
                    &row) == cfi::Inference::kNone)
    return std::nullopt;
  return row;
}

}  // namespace unspool::fuzz
