// An ELF file as the unwinder would see it once loaded: its code, its CFI and
// its functions. Addresses are those of the file.
#ifndef UNSPOOL_CLI_INSPECT_BINARY_H_
#define UNSPOOL_CLI_INSPECT_BINARY_H_

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "base/memory/byte_source.h"
#include "cfi/frame_section.h"
#include "cfi/search_table.h"
#include "symbolize/elf_file.h"
#include "symbolize/symbol_index.h"

namespace unspool::cli {

class Binary {
 public:
  // `contents` are those of the file at `path`. Errors name it.
  static absl::StatusOr<std::unique_ptr<Binary>> Open(std::string contents,
                                                      const std::string& path);

  Binary(const Binary&) = delete;
  Binary& operator=(const Binary&) = delete;

  const symbolize::ElfFile& file() const { return *file_; }
  // Sorted and disjoint.
  const std::vector<AddressRange>& code() const { return code_; }
  ByteSource& memory() { return memory_; }
  // From `address` to the end of its segment.
  std::string_view BytesAt(uint64_t address) const;
  bool Read(uint64_t address, void* out, size_t size) const;

  struct Cfi {
    Cfi(std::string_view contents, const cfi::FrameSection::Layout& layout)
        : bytes({reinterpret_cast<const uint8_t*>(contents.data()),
                 contents.size()},
                layout.start),
          section(bytes, layout) {}

    ByteSource bytes;
    cfi::FrameSection section;
    const cfi::SearchTable* search_table = nullptr;
  };

  // In order of precedence.
  const std::vector<std::unique_ptr<Cfi>>& cfi() const { return cfi_; }
  bool has_compressed_debug_frame() const {
    return has_compressed_debug_frame_;
  }
  const symbolize::SymbolIndex& symbols() const { return symbols_; }

  // Takes the names in a debug file, if there is one. Call it once, before
  // symbols(). Returns what was wrong with any table.
  symbolize::Status LoadSymbols(std::vector<std::string> debug_directories);

 private:
  struct Segment {
    AddressRange range;
    std::string_view bytes;
  };

  explicit Binary(std::string contents) : contents_(std::move(contents)) {}
  absl::Status FindCode();
  void FindCfi();

  std::string contents_;
  std::unique_ptr<symbolize::ElfFile> file_;
  std::vector<Segment> segments_;
  std::vector<AddressRange> code_;
  ByteSource memory_{kAllAddresses, MemoryReader::From(*this)};
  std::optional<ByteSource> header_bytes_;
  std::optional<cfi::SearchTable> search_table_;
  std::vector<std::unique_ptr<Cfi>> cfi_;
  bool has_compressed_debug_frame_ = false;
  symbolize::Budget budget_{size_t{1} << 30, [] { return false; }};
  symbolize::SymbolIndex symbols_;
};

}  // namespace unspool::cli

#endif  // UNSPOOL_CLI_INSPECT_BINARY_H_
