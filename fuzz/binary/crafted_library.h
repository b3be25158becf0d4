// Links a blueprint's functions into a shared library that the loader accepts.
#ifndef UNSPOOL_FUZZ_BINARY_CRAFTED_LIBRARY_H_
#define UNSPOOL_FUZZ_BINARY_CRAFTED_LIBRARY_H_

#include <optional>

#include "cfi/row.h"
#include "fuzz/binary/blueprint.h"

namespace unspool::fuzz {

class CraftedLibrary {
 public:
  // The loader puts a library where it asks to be, if that is free.
  static constexpr uint64_t kBase = 0x1000'0000;
  static constexpr size_t kMaxFunctions = 24;
  static constexpr uint64_t kFunctionStride = 256;
  static constexpr AddressRange kCode =
      AddressRange::Sized(kBase + 0x3000, kMaxFunctions* kFunctionStride);

  // No two libraries may share a `build_id`.
  CraftedLibrary(const Blueprint& blueprint, uint64_t build_id);

  const Bytes& file() const { return file_; }
  // For a JIT to register. Empty unless it says all that the library does.
  Input sole_eh_frame() const { return is_plain_ ? eh_frame_ : Input(); }

  // Any numbers give an address in some function.
  uint64_t AddressIn(size_t function, size_t offset) const;

  // By CFI, or else by analysis.
  std::optional<cfi::Row> RowAt(uint64_t pc, bool is_return_address) const;

 private:
  void AddFunction(const Part& function, const Bytes& own_cie);
  void MakeSearchTable(uint8_t linking);
  void Link(uint64_t build_id);

  Bytes code_ = Bytes(kCode.size(), 0xcc);
  Bytes header_;
  Bytes eh_frame_;
  Bytes debug_frame_;
  Bytes file_;
  std::vector<size_t> function_sizes_;
  // A function's address and its FDE's.
  std::vector<std::pair<uint64_t, uint64_t>> fdes_;
  bool is_plain_ = true;
};

}  // namespace unspool::fuzz

#endif  // UNSPOOL_FUZZ_BINARY_CRAFTED_LIBRARY_H_
