// Loads a build of chain.c as a JIT would: the code is copied to anonymous
// memory, and a relocatable object gets nothing but its sh_addr patched.
#ifndef UNSPOOL_TESTS_JITREG_OBJECT_PLACED_OBJECT_H_
#define UNSPOOL_TESTS_JITREG_OBJECT_PLACED_OBJECT_H_

#include <elf.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "tests/jitreg/object/chain_trace.h"

namespace unspool::test {

class PlacedObject {
 public:
  static constexpr size_t kMappedSize = 1 << 17;

  // An executable goes to its own addresses; anything else to `address`, if
  // that is not 0.
  explicit PlacedObject(const std::string& fixture, uintptr_t address = 0);
  PlacedObject(const PlacedObject&) = delete;
  PlacedObject& operator=(const PlacedObject&) = delete;
  ~PlacedObject();

  uintptr_t base() const { return base_; }
  uintptr_t Find(std::string_view function);
  ChainCode Code(std::string_view inner = "Inner") {
    return {Find("Outer"), Find(inner)};
  }

  // These give the bytes to look at or to damage.
  std::string& bytes() { return bytes_; }
  Elf64_Ehdr& header() { return At<Elf64_Ehdr>(0, 1)[0]; }
  std::span<Elf64_Shdr> Sections() {
    return At<Elf64_Shdr>(header().e_shoff, header().e_shnum);
  }
  Elf64_Shdr& Section(std::string_view name);
  Elf64_Sym& Symbol(std::string_view name);
  template <typename T>
  std::span<T> Contents(std::string_view name) {
    return At<T>(Section(name).sh_offset, Section(name).sh_size / sizeof(T));
  }

 private:
  template <typename T>
  std::span<T> At(size_t offset, size_t count) {
    return {reinterpret_cast<T*>(&bytes_[offset]), count};
  }

  std::string bytes_;
  uintptr_t base_;
};

std::string FixturePath(const std::string& fixture);

}  // namespace unspool::test

#endif  // UNSPOOL_TESTS_JITREG_OBJECT_PLACED_OBJECT_H_
