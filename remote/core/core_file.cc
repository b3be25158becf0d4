#include "remote/core/core_file.h"

#include <elf.h>
#include <sys/procfs.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <iterator>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/cpu.h"
#include "base/memory/byte_cursor.h"
#include "elf/notes.h"
#include "elf/vdso.h"
#include "remote/mapped_modules.h"

namespace unspool::remote {
namespace {

// Those whose default action is to dump core, as signal(7) lists them.
bool DumpsCore(int signal) {
  constexpr int kSignals[] = {SIGABRT, SIGBUS, SIGFPE,  SIGILL,  SIGQUIT,
                              SIGSEGV, SIGSYS, SIGTRAP, SIGXCPU, SIGXFSZ};
  return std::ranges::count(kSignals, signal) != 0;
}

template <typename T>
std::optional<T> DescriptionAs(ByteSource& bytes, const elf::Note& note) {
  T value;
  if (note.description.size() < sizeof value ||
      !bytes.Read(note.description.start, &value))
    return std::nullopt;
  return value;
}

absl::Status OverLimit(uint64_t limit, const char* things) {
  return absl::OutOfRangeError(absl::StrCat(
      "has more than ", limit, " ", things, ", which is unspool's limit"));
}

// Lookups by address need them in order and apart.
template <typename Item>
void SortAndDropOverlaps(std::vector<Item>& items) {
  std::ranges::stable_sort(
      items, {}, [](const Item& each) { return each.addresses.start; });
  uint64_t end = 0;
  std::erase_if(items, [&](const Item& each) {
    if (each.addresses.empty() || each.addresses.start < end) return true;
    end = each.addresses.end;
    return false;
  });
}

}  // namespace

absl::StatusOr<CoreFile> CoreFile::Open(MemoryReader file, uint64_t size) {
  ByteSource bytes({0, size}, file);
  CoreFile core(file);
  if (absl::Status status = core.ReadSegments(bytes); !status.ok())
    return status;
  if (core.threads_.empty()) {
    return absl::DataLossError(
        core.whole_size_ > size
            ? absl::StrCat("is cut short before the registers of its first "
                           "thread: it has ",
                           size, " of ", core.whole_size_, " bytes")
            : "has the registers of no thread");
  }
  if (core.fatal_signal_ && !DumpsCore(core.fatal_signal_->si_signo))
    core.fatal_signal_.reset();
  if (core.fatal_signal_)
    core.threads_[0].registers.NoteSignal(*core.fatal_signal_);
  core.MergeMappings();
  return core;
}

absl::Status CoreFile::ReadSegments(ByteSource& bytes) {
  Elf64_Ehdr header = {};
  if (bytes.range().empty()) return absl::InvalidArgumentError("is empty");
  if (!bytes.Read(0, &header) ||
      std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
    return absl::InvalidArgumentError(
        "is not an ELF core file. If it is compressed, unpack it first, as "
        "'coredumpctl dump' does");
  if (header.e_ident[EI_CLASS] != ELFCLASS64 ||
      header.e_ident[EI_DATA] != ELFDATA2LSB ||
      header.e_machine != cpu::kElfMachine)
    return absl::UnimplementedError(
        "is for another CPU than this one, or for 32 bits");
  if (header.e_type != ET_CORE)
    return absl::InvalidArgumentError(
        "is a program or a library, and not a core file");

  // A count that does not fit the header is kept in the first section.
  uint64_t count = header.e_phnum;
  if (Elf64_Shdr first = {};
      count == PN_XNUM && bytes.Read(header.e_shoff, &first))
    count = first.sh_info;
  if (count > kMaxSegments) return OverLimit(kMaxSegments, "segments");
  whole_size_ = header.e_phoff + count * sizeof(Elf64_Phdr);
  for (uint64_t i = 0; i < count; ++i) {
    Elf64_Phdr segment = {};
    if (!bytes.Read(header.e_phoff + i * sizeof segment, &segment)) break;
    const auto stored = AddressRange::Sized(segment.p_offset, segment.p_filesz);
    if (!stored.empty()) whole_size_ = std::max(whole_size_, stored.end);
    const AddressRange held = stored.Intersection(bytes.range());
    if (segment.p_type == PT_LOAD)
      segments_.push_back(
          {AddressRange::Sized(segment.p_vaddr, segment.p_memsz), held.start,
           held.size(), segment.p_flags});
    if (segment.p_type != PT_NOTE) continue;
    if (absl::Status status = ReadNotes(bytes, held, segment.p_align);
        !status.ok())
      return status;
  }
  SortAndDropOverlaps(segments_);
  return absl::OkStatus();
}

// The kernel's fs/binfmt_elf.c writes them, and <sys/procfs.h> declares the
// structs.
absl::Status CoreFile::ReadNotes(ByteSource& bytes, AddressRange notes,
                                 uint64_t alignment) {
  elf::NoteReader reader(bytes, notes, alignment);
  while (const std::optional<elf::Note> note = reader.Next()) {
    if (notes_left_-- == 0) return OverLimit(16 * kMaxThreads, "notes");
    if (note->Is(bytes, "CORE", NT_PRSTATUS)) {
      const auto status = DescriptionAs<elf_prstatus>(bytes, *note);
      if (!status) continue;
      if (threads_.size() == kMaxThreads)
        return OverLimit(kMaxThreads, "threads");
      user_regs_struct registers;
      static_assert(sizeof registers == sizeof status->pr_reg);
      std::memcpy(&registers, &status->pr_reg, sizeof registers);
      threads_.push_back(
          {static_cast<uint32_t>(status->pr_pid), ThreadRegisters(registers)});
      // In case no NT_SIGINFO follows.
      if (threads_.size() == 1)
        fatal_signal_.emplace().si_signo = status->pr_cursig;
    } else if (note->Is(bytes, "CORE", NT_SIGINFO) && threads_.size() == 1) {
      fatal_signal_ = DescriptionAs<siginfo_t>(bytes, *note);
    } else if (note->Is(bytes, "CORE", NT_PRPSINFO)) {
      const auto process =
          DescriptionAs<elf_prpsinfo>(bytes, *note).value_or(elf_prpsinfo{});
      process_id_ = static_cast<uint32_t>(process.pr_pid);
      user_id_ = process.pr_uid;
      process_name_.assign(process.pr_fname,
                           strnlen(process.pr_fname, sizeof process.pr_fname));
    } else if (note->Is(bytes, "CORE", NT_AUXV) && entry_ == 0) {
      ReadAuxiliaryVector(bytes, note->description);
    } else if (note->Is(bytes, "CORE", NT_FILE) &&
               !std::exchange(has_read_files_, true)) {
      if (absl::Status status = ReadMappedFiles(bytes, note->description);
          !status.ok())
        return status;
    }
  }
  return absl::OkStatus();
}

void CoreFile::ReadAuxiliaryVector(ByteSource& bytes, AddressRange vector) {
  constexpr int kMaxEntries = 64;
  ByteCursor cursor(bytes, vector);
  for (int i = 0; i < kMaxEntries; ++i) {
    const auto entry = cursor.Read<Elf64_auxv_t>();
    if (entry.a_type == AT_NULL) break;
    if (entry.a_type == AT_ENTRY) entry_ = entry.a_un.a_val;
    if (entry.a_type == AT_SYSINFO_EHDR) vdso_ = entry.a_un.a_val;
  }
}

// A count and a page size, a start, end and page number for each mapping, and
// then their paths.
absl::Status CoreFile::ReadMappedFiles(ByteSource& bytes, AddressRange note) {
  if (note.size() > kMaxFileNoteSize)
    return OverLimit(kMaxFileNoteSize, "bytes of paths");
  ByteCursor cursor(bytes, note);
  const auto count = cursor.Read<uint64_t>();
  const auto page_size = cursor.Read<uint64_t>();
  if (count > kMaxSegments) return OverLimit(kMaxSegments, "mapped files");
  for (uint64_t i = 0; i < count; ++i) {
    const auto [start, end, page] = cursor.Read<std::array<uint64_t, 3>>();
    if (!cursor.ok()) break;
    mappings_.push_back(
        {.addresses = {start, end}, .offset = page * page_size});
  }
  for (Mapping& mapping : mappings_) {
    while (const char next = cursor.Read<char>()) mapping.path += next;
  }
  return absl::OkStatus();
}

void CoreFile::MergeMappings() {
  SortAndDropOverlaps(mappings_);
  for (Mapping& mapping : mappings_) {
    // gcore writes no segment for most code.
    const Segment* segment = SegmentAt(mapping.addresses.start);
    mapping.is_executable = segment == nullptr || (segment->flags & PF_X) != 0;
  }
  std::vector<Mapping> anonymous;
  for (const auto& [addresses, offset, stored_size, flags] : segments_) {
    if (MappingAt(mappings_, addresses.start) == nullptr)
      anonymous.push_back(
          {.addresses = addresses,
           .is_executable = (flags & PF_X) != 0,
           .path =
               std::string(addresses.start == vdso_ ? elf::kVdsoName : "")});
  }
  std::ranges::move(anonymous, std::back_inserter(mappings_));
  SortAndDropOverlaps(mappings_);
}

const CoreFile::Segment* CoreFile::SegmentAt(uint64_t address) const {
  const auto next = std::ranges::upper_bound(
      segments_, address, {},
      [](const Segment& each) { return each.addresses.end; });
  return next != segments_.end() && next->addresses.Contains(address) ? &*next
                                                                      : nullptr;
}

bool CoreFile::Read(uint64_t address, void* out, size_t size) const {
  for (size_t done = 0; done < size;) {
    const Segment* segment = SegmentAt(address + done);
    if (segment == nullptr || (segment->flags & (PF_R | PF_X)) == 0)
      return false;
    const uint64_t offset = address + done - segment->addresses.start;
    const uint64_t held =
        std::min(segment->stored_size, segment->addresses.size());
    const size_t count = std::min(size - done, held - std::min(held, offset));
    if (count == 0 || !file_.Read(segment->offset + offset,
                                  static_cast<char*>(out) + done, count))
      return false;
    done += count;
  }
  return true;
}

bool CoreFile::WasReadable(uint64_t address) const {
  const Segment* segment = SegmentAt(address);
  return segment != nullptr && (segment->flags & PF_R) != 0;
}

}  // namespace unspool::remote
