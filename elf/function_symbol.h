// Which symbol names the code at an address. Signal-safe.
#ifndef UNSPOOL_ELF_FUNCTION_SYMBOL_H_
#define UNSPOOL_ELF_FUNCTION_SYMBOL_H_

#include <elf.h>

#include <cstdint>
#include <string_view>

namespace unspool::elf {

// Hand-written assembly often leaves the type out.
constexpr bool MayNameCode(const Elf64_Sym& symbol) {
  const int type = ELF64_ST_TYPE(symbol.st_info);
  return (type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE) &&
         symbol.st_name != 0 && symbol.st_shndx != SHN_UNDEF &&
         symbol.st_shndx != SHN_ABS;
}

// "memcpy" for "memcpy@@GLIBC_2.14".
constexpr std::string_view WithoutVersion(std::string_view name) {
  const size_t at = name.find('@');
  if (at != 0 && at != std::string_view::npos)
    name.remove_suffix(name.size() - at);
  return name;
}

// Among the aliases of a function, the lowest rank is the name that its callers
// most likely wrote: malloc, not __libc_malloc or __GI___libc_malloc.
constexpr uint64_t RankOfAlias(const Elf64_Sym& symbol, std::string_view name) {
  const bool is_local = ELF64_ST_BIND(symbol.st_info) == STB_LOCAL;
  const bool is_old_version = name.find('@') != name.rfind("@@");
  name = WithoutVersion(name);
  const uint64_t underscores = name.starts_with("__")  ? 2
                               : name.starts_with('_') ? 1
                                                       : 0;
  return uint64_t{is_local} << 48 | uint64_t{is_old_version} << 44 |
         underscores << 40 | name.size();
}

}  // namespace unspool::elf

#endif  // UNSPOOL_ELF_FUNCTION_SYMBOL_H_
