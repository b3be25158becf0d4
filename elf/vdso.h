// The vDSO, which has no file but is mapped whole. Signal-safe.
#ifndef UNSPOOL_ELF_VDSO_H_
#define UNSPOOL_ELF_VDSO_H_

#include <elf.h>

#include <string_view>

#include "base/auxv.h"

namespace unspool::elf {

// What unspool_locate gives as its path.
inline constexpr std::string_view kVdsoName = "[vdso]";

// Empty if there is none. The section headers come last.
inline std::string_view VdsoImage() {
  const auto* header =
      reinterpret_cast<const Elf64_Ehdr*>(AuxiliaryValue(AT_SYSINFO_EHDR));
  if (header == nullptr) return {};
  return {reinterpret_cast<const char*>(header),
          header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr)};
}

}  // namespace unspool::elf

#endif  // UNSPOOL_ELF_VDSO_H_
