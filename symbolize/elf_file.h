// An ELF file on disk or in memory, from which sections are loaded ready to
// use: decompressed, and relocated.
#ifndef UNSPOOL_SYMBOLIZE_ELF_FILE_H_
#define UNSPOOL_SYMBOLIZE_ELF_FILE_H_

#include <elf.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/memory/byte_source.h"
#include "base/os/file.h"
#include "elf/image.h"
#include "symbolize/bytes.h"
#include "symbolize/status.h"

namespace unspool::symbolize {

// How sections get into memory.
struct Loading {
  Budget* budget;
  // Then files are mapped, which is quicker but raises SIGBUS if one is cut
  // short, and libdwarf has been told not to track its allocations.
  bool owns_process;
  // Other work, which may be done while a second thread inflates the section.
  std::function<void()> meanwhile = {};
};

class ElfFile {
 public:
  struct Section {
    std::string name;
    uint64_t index;
    Elf64_Shdr header;
  };

  // Errors name the file.
  static StatusOr<std::unique_ptr<ElfFile>> Open(const std::string& path);
  // `bytes` must outlive the result.
  static StatusOr<std::unique_ptr<ElfFile>> View(std::string_view bytes,
                                                 std::string name);

  const std::string& path() const { return path_; }
  const elf::Image& image() const { return *image_; }
  const std::vector<Section>& sections() const { return sections_; }
  // Raw bytes. Empty if there is none.
  const std::string& build_id() const { return build_id_; }

  // Only a section with contents. ".debug_x" also finds ".zdebug_x".
  const Section* Find(std::string_view name) const;

  StatusOr<Bytes> Load(const Section& section, const Loading& loading) const;

  // Empty if it is missing or cannot be loaded.
  Bytes LoadIfSound(std::string_view name, const Loading& loading) const;

  // Of a section that is a few names at most. Empty if it is missing.
  std::string ReadSmall(std::string_view name) const;

  // What the loader would put at `address`, up to `size` bytes.
  std::string ReadLoaded(uint64_t address, size_t size) const;

  // As .gnu_debuglink has it.
  uint32_t Checksum() const;

 private:
  explicit ElfFile(std::string path) : path_(std::move(path)) {}

  Status Index();
  std::string Read(AddressRange range) const;
  StatusOr<Bytes> LoadStored(const Section& section,
                             const Loading& loading) const;

  std::string path_;
  File file_;
  mutable std::optional<ByteSource> bytes_;
  std::optional<elf::Image> image_;
  std::vector<Section> sections_;
  std::string build_id_;
};

}  // namespace unspool::symbolize

#endif  // UNSPOOL_SYMBOLIZE_ELF_FILE_H_
