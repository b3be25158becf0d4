// Linkers lay stubs out in many ways, but each jumps through a slot of the GOT,
// and that slot's relocation names the target.
#include "symbolize/plt.h"

#include <cstring>
#include <unordered_map>

namespace unspool::symbolize {
namespace {

// By the address of their slots.
using StubsBySlot = std::unordered_multimap<uint64_t, AddressRange>;

// Zeroed beyond the end.
template <typename T>
T ElementAt(std::string_view bytes, uint64_t offset) {
  T value = {};
  if (AddressRange{0, bytes.size()}.Contains(offset, sizeof value))
    std::memcpy(&value, &bytes[offset], sizeof value);
  return value;
}

// Each has a jmp [rip + offset], perhaps after endbr64, bnd or a mov.
void AddX86Stubs(const Elf64_Shdr& section, std::string_view code,
                 StubsBySlot& stubs) {
  constexpr std::string_view kJump = "\xff\x25";
  constexpr size_t kJumpSize = 6;
  // Not every linker says that its stubs are short, or aligns them so.
  const bool is_short = section.sh_entsize == 0
                            ? section.sh_addralign == 8 ||
                                  (code.size() > 8 && code.starts_with(kJump) &&
                                   code.substr(8).starts_with(kJump))
                            : section.sh_entsize == 8;
  const uint64_t size = is_short ? 8 : 16;
  for (uint64_t start = 0; start < code.size(); start += size) {
    const std::string_view stub = code.substr(start, size);
    for (size_t at = 0; (at = stub.find(kJump, at)) != std::string_view::npos;
         ++at) {
      const uint64_t address = section.sh_addr + start;
      stubs.emplace(address + at + kJumpSize +
                        ElementAt<int32_t>(stub, at + kJump.size()),
                    AddressRange::Sized(address, size));
    }
  }
}

// Each has adrp x16, page; ldr x17, [x16, offset], and ends with br x17.
void AddArmStubs(const Elf64_Shdr& section, std::string_view code,
                 StubsBySlot& stubs) {
  constexpr uint32_t kLandingPad = 0xd503245f;
  constexpr uint32_t kJump = 0xd61f0220;
  const auto word = [&](uint64_t offset) {
    return ElementAt<uint32_t>(code, offset);
  };
  for (uint64_t at = 0; at < code.size(); at += 4) {
    const uint32_t adrp = word(at);
    const uint32_t load = word(at + 4);
    if ((adrp & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
      continue;
    const int64_t pages =
        static_cast<int32_t>(adrp << 8) >> 13 << 2 | (adrp >> 29 & 3);
    const uint64_t address = section.sh_addr + at;
    stubs.emplace(AlignDown(address, 4096) + pages * 4096 +
                      uint64_t{load >> 10 & 0xfff} * 8,
                  AddressRange{address - (word(at - 4) == kLandingPad ? 4 : 0),
                               address + (word(at + 12) == kJump ? 16 : 20)});
  }
}

}  // namespace

std::vector<PltStub> FindPltStubs(const ElfFile& file, const Loading& loading) {
  const auto load = [&](const char* name) {
    return file.LoadIfSound(name, loading);
  };
  const uint16_t machine = file.image().header().e_machine;
  StubsBySlot stubs;
  for (const char* name : {".plt", ".plt.sec", ".plt.got", ".iplt"}) {
    const Bytes code = load(name);
    if (code.size() == 0) continue;
    if (machine == EM_X86_64)
      AddX86Stubs(file.Find(name)->header, code.view(), stubs);
    if (machine == EM_AARCH64)
      AddArmStubs(file.Find(name)->header, code.view(), stubs);
  }
  if (stubs.empty()) return {};

  const Bytes symbols = load(".dynsym");
  const uint32_t indirect =
      machine == EM_X86_64 ? R_X86_64_IRELATIVE : R_AARCH64_IRELATIVE;
  std::vector<PltStub> found;
  for (const char* name : {".rela.plt", ".rela.dyn"}) {
    const Bytes relocations = load(name);
    for (size_t at = 0; at < relocations.size(); at += sizeof(Elf64_Rela)) {
      const auto relocation = ElementAt<Elf64_Rela>(relocations.view(), at);
      while (const auto stub = stubs.extract(relocation.r_offset)) {
        const auto symbol = ElementAt<Elf64_Sym>(
            symbols.view(), ELF64_R_SYM(relocation.r_info) * sizeof(Elf64_Sym));
        if (ELF64_R_TYPE(relocation.r_info) == indirect) {
          found.push_back(
              {stub.mapped(), {0, static_cast<uint64_t>(relocation.r_addend)}});
        } else if (symbol.st_name != 0) {
          found.push_back({stub.mapped(), {symbol.st_name}});
        }
      }
    }
  }
  return found;
}

}  // namespace unspool::symbolize
