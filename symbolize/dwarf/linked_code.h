// Tells code that exists from code that the linker discarded.
//
// Debug info still describes the latter, at address 0 or thereabouts. If it is
// long it overlaps real code, and would lend that its names and lines.
#ifndef UNSPOOL_SYMBOLIZE_DWARF_LINKED_CODE_H_
#define UNSPOOL_SYMBOLIZE_DWARF_LINKED_CODE_H_

#include <cstdint>

#include "symbolize/elf_file.h"
#include "symbolize/range_map.h"

namespace unspool::symbolize::dwarf {

class LinkedCode {
 public:
  explicit LinkedCode(const ElfFile& file) {
    for (const ElfFile::Section& section : file.sections()) {
      const Elf64_Shdr& header = section.header;
      if ((header.sh_flags & SHF_EXECINSTR) != 0 && header.sh_addr != 0) {
        sections_.Add(AddressRange::Sized(header.sh_addr, header.sh_size),
                      true);
      }
    }
    sections_.Sort();
  }

  bool Contains(uint64_t address) const {
    return sections_.Find(address) != nullptr;
  }

 private:
  RangeMap<bool> sections_;
};

}  // namespace unspool::symbolize::dwarf

#endif  // UNSPOOL_SYMBOLIZE_DWARF_LINKED_CODE_H_
