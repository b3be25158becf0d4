#include "symbolize/elf_file.h"

#include <sys/stat.h>
#include <unspool/unspool.h>
#include <zlib.h>

#include <algorithm>

#include "elf/notes.h"
#include "elf/relocated_section.h"
#include "symbolize/decompress.h"

namespace unspool::symbolize {

StatusOr<std::unique_ptr<ElfFile>> ElfFile::Open(const std::string& path) {
  std::unique_ptr<ElfFile> elf(new ElfFile(path));
  // Merely opening a device can have effects, and paths come from reports.
  struct stat status;
  if (stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
    return Status("'" + path + "' is not a regular file");
  }
  if (const int error = elf->file_.Open(path.c_str())) {
    return Status::OfErrno(error, "cannot open '" + path + "'");
  }
  elf->bytes_.emplace(elf->file_.extent(), MemoryReader::From(elf->file_));
  if (Status indexed = elf->Index(); !indexed.ok()) return indexed;
  return elf;
}

StatusOr<std::unique_ptr<ElfFile>> ElfFile::View(std::string_view bytes,
                                                 std::string name) {
  std::unique_ptr<ElfFile> elf(new ElfFile(std::move(name)));
  elf->bytes_.emplace(
      std::span(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()),
      0);
  if (Status indexed = elf->Index(); !indexed.ok()) return indexed;
  return elf;
}

Status ElfFile::Index() {
  constexpr uint64_t kMaxNamesSize = 64 << 20;
  // Longer ones are of no section that matters here.
  constexpr size_t kMaxNameSize = 32;
  image_ = elf::Image::Open(*bytes_, 0);
  if (!image_) {
    return Status("'" + path_ + "' is not a 64-bit little-endian ELF file");
  }
  const AddressRange stored_names = image_->SectionNames();
  const std::string names =
      stored_names.size() <= kMaxNamesSize ? Read(stored_names) : "";
  for (uint64_t i = 0; const auto header = image_->Section(i); ++i) {
    std::string name = header->sh_name < names.size()
                           ? names.substr(header->sh_name, kMaxNameSize)
                           : "";
    name.resize(std::min(name.size(), name.find('\0')));
    sections_.push_back({std::move(name), i, *header});
  }
  if (image_->header().e_shoff != 0 &&
      sections_.size() < image_->SectionCount()) {
    return Status("'" + path_ +
                  "' is cut short: its section headers are missing");
  }
  build_id_ = Read(elf::FindBuildIdInFile(*image_));
  return {};
}

std::string ElfFile::Read(AddressRange range) const {
  std::string text(range.size(), '\0');
  return !range.empty() && bytes_->Read(range.start, text.data(), text.size())
             ? text
             : "";
}

const ElfFile::Section* ElfFile::Find(std::string_view name) const {
  const std::string compressed = ".z" + std::string(name.substr(1));
  const auto found =
      std::ranges::find_if(sections_, [&](const Section& section) {
        // Type units come in groups of their own, under the same names.
        return (section.name == name || section.name == compressed) &&
               section.header.sh_type != SHT_NOBITS &&
               section.header.sh_size != 0 &&
               (section.header.sh_flags & SHF_GROUP) == 0;
      });
  return found == sections_.end() ? nullptr : &*found;
}

StatusOr<Bytes> ElfFile::LoadStored(const Section& section,
                                    const Loading& loading) const {
  const auto parts = elf::SectionParts::Of(*image_, section.index);
  if (!parts) return Status("its relocations are damaged");
  const AddressRange stored = parts->contents;
  if (stored.empty()) return Status("it lies outside the file");
  if (loading.owns_process && file_.descriptor() >= 0 &&
      parts->relocations.empty()) {
    return Bytes::Map(file_.descriptor(), stored.start, stored.size());
  }
  if (!parts->relocations.empty() &&
      (section.header.sh_flags & SHF_COMPRESSED) != 0) {
    return Status("it is both compressed and relocatable");
  }
  auto bytes = Bytes::Allocate(*loading.budget, stored.size());
  if (bytes.ok() && !elf::RelocatedSection(bytes_->reader(), *parts)
                         .Read(parts->address, bytes->data(), bytes->size())) {
    return Status("it cannot be read or relocated");
  }
  return bytes;
}

StatusOr<Bytes> ElfFile::Load(const Section& section,
                              const Loading& loading) const {
  StatusOr<Bytes> bytes = LoadStored(section, loading);
  if (bytes.ok() && (section.header.sh_flags & SHF_COMPRESSED) != 0) {
    bytes =
        DecompressSection(*loading.budget, bytes->span(), loading.meanwhile);
  } else if (bytes.ok() && section.name.starts_with(".zdebug_")) {
    bytes = DecompressGnuSection(*loading.budget, bytes->span());
  } else if (bytes.ok() && section.name == ".gnu_debugdata") {
    bytes = DecompressXz(*loading.budget, bytes->span());
  }
  if (bytes.ok()) return bytes;
  return bytes.status().Within("cannot load " + section.name + " of '" + path_ +
                               "': ");
}

Bytes ElfFile::LoadIfSound(std::string_view name,
                           const Loading& loading) const {
  const Section* const section = Find(name);
  if (section == nullptr) return {};
  StatusOr<Bytes> bytes = Load(*section, loading);
  return bytes.ok() ? *std::move(bytes) : Bytes();
}

std::string ElfFile::ReadSmall(std::string_view name) const {
  constexpr uint64_t kMaxSize = 8192;
  const Section* section = Find(name);
  return section != nullptr && section->header.sh_size <= kMaxSize
             ? Read(image_->ContentsOf(section->header))
             : "";
}

std::string ElfFile::ReadLoaded(uint64_t address, size_t size) const {
  const auto segment = image_->LoadedSegmentAt(address);
  if (!segment) return "";
  const uint64_t into = address - segment->p_vaddr;
  return Read(AddressRange::Sized(segment->p_offset + into,
                                  std::min(size, segment->p_filesz - into)));
}

uint32_t ElfFile::Checksum() const {
  constexpr uint64_t kPieceSize = 1 << 20;
  uLong checksum = 0;
  for (uint64_t offset = 0; offset < bytes_->range().end;
       offset += kPieceSize) {
    const std::string piece =
        Read(bytes_->range().Intersection({offset, offset + kPieceSize}));
    checksum = crc32(checksum, reinterpret_cast<const Bytef*>(piece.data()),
                     piece.size());
  }
  return checksum;
}

}  // namespace unspool::symbolize
