#include "cli/inspect/binary.h"

#include <algorithm>

#include "base/cpu.h"
#include "symbolize/debug_files.h"
#include "symbolize/object_placement.h"

namespace unspool::cli {
namespace {

absl::Status Refuse(const std::string& path, const std::string& reason) {
  return absl::InvalidArgumentError("'" + path + "' " + reason);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Binary>> Binary::Open(std::string contents,
                                                     const std::string& path) {
  std::unique_ptr<Binary> binary(new Binary(std::move(contents)));
  auto file = symbolize::ElfFile::View(binary->contents_, path);
  if (!file.ok()) return absl::InvalidArgumentError(file.status().message());
  const Elf64_Ehdr header = (*file)->image().header();
  if (header.e_machine != cpu::kElfMachine)
    return Refuse(path, "is for another CPU");
  if (header.e_type == ET_REL) {
    if (!PlaceObject(**file, binary->contents_))
      return Refuse(path, "has damaged relocations");
    file = symbolize::ElfFile::View(binary->contents_, path);
    if (!file.ok()) return absl::InvalidArgumentError(file.status().message());
  } else if (header.e_type != ET_EXEC && header.e_type != ET_DYN) {
    return Refuse(path, "is not a program, a library or an object file");
  }
  binary->file_ = *std::move(file);
  if (absl::Status found = binary->FindCode(); !found.ok()) return found;
  binary->FindCfi();
  return binary;
}

absl::Status Binary::FindCode() {
  const AddressRange whole_file = {0, contents_.size()};
  std::vector<AddressRange> code_segments;
  std::vector<AddressRange> code_sections;
  const auto add_segment = [&](uint64_t address, uint64_t offset,
                               uint64_t size) {
    if (!whole_file.Contains(offset, size)) return false;
    if (size != 0)
      segments_.push_back({AddressRange::Sized(address, size),
                           std::string_view(contents_).substr(offset, size)});
    return true;
  };
  const bool is_object = file_->image().header().e_type == ET_REL;
  bool is_whole = true;
  for (uint64_t i = 0; const auto segment =
                           is_object ? std::nullopt : file_->image().Segment(i);
       ++i) {
    if (segment->p_type != PT_LOAD) continue;
    is_whole &=
        add_segment(segment->p_vaddr, segment->p_offset, segment->p_filesz);
    if ((segment->p_flags & PF_X) != 0)
      code_segments.push_back(
          AddressRange::Sized(segment->p_vaddr, segment->p_filesz));
  }
  for (const auto& [name, index, section] : file_->sections()) {
    if ((section.sh_flags & SHF_ALLOC) == 0) continue;
    const uint64_t size = section.sh_type == SHT_NOBITS ? 0 : section.sh_size;
    if (is_object && size != 0)
      is_whole &= add_segment(section.sh_addr, section.sh_offset, size);
    if ((section.sh_flags & SHF_EXECINSTR) != 0)
      code_sections.push_back(AddressRange::Sized(section.sh_addr, size));
  }
  // The segments of a debug file may point at nothing.
  if (!is_whole && (code_sections.empty() || !code_sections[0].empty()))
    return Refuse(file_->path(),
                  "is cut short: some of its contents are missing");
  std::ranges::sort(segments_, {},
                    [](const Segment& segment) { return segment.range.start; });

  // Constants often share the segment of the code.
  std::vector<AddressRange>& listed =
      code_sections.empty() ? code_segments : code_sections;
  std::ranges::sort(listed, {}, &AddressRange::start);
  uint64_t total = 0;
  for (AddressRange range : listed) {
    if (!code_.empty()) range.start = std::max(range.start, code_.back().end);
    range = range.Intersection(
        AddressRange::Sized(range.start, BytesAt(range.start).size()));
    total += range.size();
    if (!range.empty()) code_.push_back(range);
  }
  if (total > contents_.size())
    return Refuse(file_->path(), "has more code than bytes");
  if (code_.empty())
    return Refuse(
        file_->path(),
        "has no code. If it is a debug file, name its program instead");
  return absl::OkStatus();
}

void Binary::FindCfi() {
  const elf::Image& image = file_->image();
  if (const auto header = image.FindSegment(PT_GNU_EH_FRAME)) {
    header_bytes_.emplace(
        AddressRange::Sized(
            header->p_vaddr,
            std::min(header->p_filesz, BytesAt(header->p_vaddr).size())),
        MemoryReader::From(*this));
    search_table_.emplace(*header_bytes_);
  }
  const auto add_eh_frame = [&](uint64_t start, uint64_t size) {
    const std::string_view bytes = BytesAt(start).substr(0, size);
    if (!bytes.empty())
      cfi_.push_back(std::make_unique<Cfi>(
          bytes, cfi::FrameSection::Layout{
                     .start = start, .memory = MemoryReader::From(*this)}));
    return !bytes.empty();
  };
  if (search_table_ && search_table_->eh_frame_address() != 0 &&
      add_eh_frame(search_table_->eh_frame_address(), UINT64_MAX)) {
    cfi_.back()->search_table = &*search_table_;
  } else if (const auto section = image.FindSection(".eh_frame")) {
    add_eh_frame(section->sh_addr, section->sh_size);
  }

  if (const auto section = image.FindSection(".debug_frame")) {
    cfi_.push_back(std::make_unique<Cfi>(
        std::string_view(contents_).substr(section->sh_offset,
                                           section->sh_size),
        cfi::FrameSection::Layout{.format = cfi::FrameFormat::kDebugFrame}));
  } else {
    has_compressed_debug_frame_ = file_->Find(".debug_frame") != nullptr;
  }
}

std::string_view Binary::BytesAt(uint64_t address) const {
  const auto after = std::ranges::upper_bound(
      segments_, address, {},
      [](const Segment& segment) { return segment.range.start; });
  if (after == segments_.begin() || !after[-1].range.Contains(address))
    return {};
  return after[-1].bytes.substr(address - after[-1].range.start);
}

// As in memory, a page goes on past the end of its segment.
bool Binary::Read(uint64_t address, void* out, size_t size) const {
  bool has_bytes = false;
  for (size_t done = 0; done < size;) {
    const std::string_view bytes =
        BytesAt(address + done).substr(0, size - done);
    has_bytes |= !bytes.empty();
    static_cast<char*>(out)[done] = 0;
    done += std::max<size_t>(
        1, bytes.copy(static_cast<char*>(out) + done, bytes.size()));
  }
  return has_bytes;
}

symbolize::Status Binary::LoadSymbols(
    std::vector<std::string> debug_directories) {
  const symbolize::Loading loading = {&budget_, false};
  symbolize::Status status = symbols_.Add(*file_, loading);
  if (file_->Find(".symtab") == nullptr) {
    symbolize::DebugFiles files(std::move(debug_directories));
    std::unique_ptr<symbolize::ElfFile> separate =
        files.ByBuildId(file_->build_id());
    if (separate == nullptr) separate = files.LinkedFrom(*file_);
    if (separate != nullptr) status.Update(symbols_.Add(*separate, loading));
  }
  symbols_.Sort(budget_);
  return status;
}

}  // namespace unspool::cli
