#include "tests/jitreg/object/placed_object.h"

#include <sys/mman.h>

#include <cstring>
#include <fstream>
#include <iterator>
#include <stdexcept>

#include "tests/support/check.h"

namespace unspool::test {

std::string FixturePath(const std::string& fixture) {
  return "tests/jitreg/object/" + fixture;
}

PlacedObject::PlacedObject(const std::string& fixture, uintptr_t address) {
  std::ifstream file(FixturePath(fixture + ".elf"), std::ios::binary);
  CheckCall(file.is_open(), fixture.c_str());
  bytes_.assign(std::istreambuf_iterator<char>(file), {});
  const uint16_t type = header().e_type;
  if (type == ET_EXEC) address = At<Elf64_Phdr>(header().e_phoff, 1)[0].p_vaddr;
  void* const memory = mmap(
      reinterpret_cast<void*>(address), kMappedSize,
      PROT_READ | PROT_WRITE | PROT_EXEC,
      MAP_PRIVATE | MAP_ANONYMOUS | (address != 0 ? MAP_FIXED_NOREPLACE : 0),
      -1, 0);
  CheckCall(memory != MAP_FAILED, "mmap");
  base_ = AddressOf(memory);

  // Leaves room between the sections for other code.
  constexpr size_t kGap = 128;
  uintptr_t next = base_;
  for (Elf64_Shdr& section : Sections()) {
    const uint64_t wanted = type == ET_REL ? SHF_EXECINSTR : SHF_ALLOC;
    if ((section.sh_flags & wanted) == 0 || section.sh_size == 0) continue;
    if (type == ET_REL) section.sh_addr = next;
    next += section.sh_size + kGap;
    std::memcpy(
        reinterpret_cast<void*>(section.sh_addr + (type == ET_DYN ? base_ : 0)),
        &bytes_[section.sh_offset], section.sh_size);
  }
}

PlacedObject::~PlacedObject() {
  munmap(reinterpret_cast<void*>(base_), kMappedSize);
}

Elf64_Shdr& PlacedObject::Section(std::string_view name) {
  const char* const names = &bytes_[Sections()[header().e_shstrndx].sh_offset];
  for (Elf64_Shdr& section : Sections()) {
    if (names + section.sh_name == name) return section;
  }
  throw std::invalid_argument("no section " + std::string(name));
}

Elf64_Sym& PlacedObject::Symbol(std::string_view name) {
  const char* const names = Contents<char>(".strtab").data();
  for (Elf64_Sym& symbol : Contents<Elf64_Sym>(".symtab")) {
    if (names + symbol.st_name == name) return symbol;
  }
  throw std::invalid_argument("no symbol " + std::string(name));
}

uintptr_t PlacedObject::Find(std::string_view function) {
  const Elf64_Sym& symbol = Symbol(function);
  if (header().e_type == ET_REL) {
    return Sections()[symbol.st_shndx].sh_addr + symbol.st_value;
  }
  return symbol.st_value + (header().e_type == ET_DYN ? base_ : 0);
}

}  // namespace unspool::test
