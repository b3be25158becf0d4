#include "elf/notes.h"

#include <unspool/unspool.h>

namespace unspool::elf {
namespace {

AddressRange FindNote(ByteSource& bytes, AddressRange notes, uint64_t alignment,
                      std::string_view owner, uint32_t type) {
  constexpr int kMaxNotes = 256;
  NoteReader reader(bytes, notes, alignment);
  for (int i = 0; i < kMaxNotes; ++i) {
    const std::optional<Note> note = reader.Next();
    if (!note) break;
    if (note->Is(bytes, owner, type)) return note->description;
  }
  return {};
}

}  // namespace

void NoteReader::SkipPadding() {
  const uint64_t offset = cursor_.position() - start_;
  cursor_.Skip(AlignUp(offset, alignment_) - offset);
}

std::optional<Note> NoteReader::Next() {
  SkipPadding();
  const auto header = cursor_.Read<Elf64_Nhdr>();
  const AddressRange name = cursor_.Skip(header.n_namesz);
  SkipPadding();
  const AddressRange description = cursor_.Skip(header.n_descsz);
  if (!cursor_.ok()) return std::nullopt;
  return Note{header.n_type, name, description};
}

AddressRange FindLoadedNote(const Image& image, uint64_t bias,
                            std::string_view owner, uint32_t type) {
  for (uint64_t i = 0; const auto segment = image.Segment(i); ++i) {
    if (segment->p_type != PT_NOTE) continue;
    const AddressRange found =
        FindNote(image.bytes(),
                 image.LoadedPart(bias, segment->p_vaddr, segment->p_filesz),
                 segment->p_align, owner, type);
    if (!found.empty()) return found;
  }
  return {};
}

// A debug file's segments may point at nothing, so sections come first.
AddressRange FindBuildIdInFile(const Image& image) {
  AddressRange id;
  const auto search = [&](AddressRange notes, uint64_t alignment) {
    id = FindNote(image.bytes(), notes, alignment, ELF_NOTE_GNU,
                  NT_GNU_BUILD_ID);
  };
  for (uint64_t i = 0; id.empty(); ++i) {
    const auto section = image.Section(i);
    if (!section) break;
    if (section->sh_type == SHT_NOTE)
      search(image.ContentsOf(*section), section->sh_addralign);
  }
  for (uint64_t i = 0; id.empty(); ++i) {
    const auto segment = image.Segment(i);
    if (!segment) break;
    if (segment->p_type == PT_NOTE)
      search(AddressRange::Sized(segment->p_offset, segment->p_filesz),
             segment->p_align);
  }
  return id.Intersection(
      AddressRange::Sized(id.start, UNSPOOL_MAX_BUILD_ID_SIZE));
}

bool FileHasBuildId(const Image& image, std::string_view wanted) {
  const AddressRange id = FindBuildIdInFile(image);
  char stored[UNSPOOL_MAX_BUILD_ID_SIZE];
  return !id.empty() && image.bytes().Read(id.start, stored, id.size()) &&
         std::string_view(stored, id.size()) == wanted;
}

}  // namespace unspool::elf
