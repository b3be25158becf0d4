// ELF notes, and the build ID among them. Signal-safe.
#ifndef UNSPOOL_ELF_NOTES_H_
#define UNSPOOL_ELF_NOTES_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/memory/byte_cursor.h"
#include "elf/image.h"

namespace unspool::elf {

struct Note {
  bool Is(ByteSource& bytes, std::string_view owner,
          uint32_t wanted_type) const {
    return type == wanted_type && StringEquals(bytes, name, 0, owner);
  }

  uint32_t type;
  AddressRange name;
  AddressRange description;
};

class NoteReader {
 public:
  // `alignment` is that of the segment or section.
  NoteReader(ByteSource& bytes, AddressRange notes, uint64_t alignment)
      : cursor_(bytes, notes),
        start_(notes.start),
        alignment_(alignment == 8 ? 8 : 4) {}

  // Empty at the end, and at a note that is cut short.
  std::optional<Note> Next();

 private:
  void SkipPadding();

  ByteCursor cursor_;
  uint64_t start_;
  uint64_t alignment_;
};

// These return where a note's description lies, or an empty range.

// `image` reads a loaded module by its real addresses.
AddressRange FindLoadedNote(const Image& image, uint64_t bias,
                            std::string_view owner, uint32_t type);

inline AddressRange FindLoadedBuildId(const Image& image, uint64_t bias) {
  return FindLoadedNote(image, bias, ELF_NOTE_GNU, NT_GNU_BUILD_ID);
}

// Of at most UNSPOOL_MAX_BUILD_ID_SIZE bytes.
AddressRange FindBuildIdInFile(const Image& image);

// `wanted` is raw bytes.
bool FileHasBuildId(const Image& image, std::string_view wanted);

}  // namespace unspool::elf

#endif  // UNSPOOL_ELF_NOTES_H_
