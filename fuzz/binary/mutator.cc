// Mutates a blueprint by whole parts, instructions and rules.
#include <random>

#include "cfi/dwarf.h"
#include "fuzz/binary/blueprint.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace unspool::fuzz {
namespace {

using namespace cfi;  // NOLINT(google-build-using-namespace)

// An instruction, and the CFI that holds after it.
struct Snippet {
  Bytes code;
  Bytes cfi;
};

class Mutator {
 public:
  explicit Mutator(unsigned seed) : random_(seed) {}

  void Mutate(Blueprint& parts) {
    const auto place = [&] { return parts.begin() + Below(parts.size() + 1); };
    if (parts.empty()) parts.push_back(NewFunction());
    const auto chosen = parts.begin() + Below(parts.size());
    switch (Below(10)) {
      case 0:
        parts.insert(place(), NewFunction());
        break;
      case 1:
      case 2:
        parts.insert(place(), RandomPart(Part::kFrame));
        break;
      case 3:
        parts.insert(
            place(),
            RandomPart(static_cast<Part::Kind>(Below(Part::kKindCount))));
        break;
      case 4:
        parts.erase(chosen);
        break;
      case 5:
        parts.insert(place(), Part(*chosen));
        break;
      case 6:
        if (chosen->kind == Part::kFunction) return Extend(*chosen);
        [[fallthrough]];
      default: {
        const size_t size = chosen->bytes.size();
        chosen->bytes.resize(Part::kMaxSize);
        chosen->bytes.resize(
            LLVMFuzzerMutate(chosen->bytes.data(), size, Part::kMaxSize));
      }
    }
  }

 private:
  size_t Below(size_t limit) { return random_() % limit; }
  uint8_t Small(size_t limit) { return Below(limit); }

  Part RandomPart(Part::Kind kind) {
    if (kind == Part::kCie)
      return {kind,
              {1, 'z', 0, 1, 0x78, Small(18), 0, kCfaDefCfa, 7, 8,
               kCfaOffset | 16, 1}};
    return {kind,
            {Small(256), Small(kind == Part::kWord ? 1 : 256), Small(6),
             Small(256), Small(4)}};
  }

  Snippet NewSnippet() {
    const uint8_t size = 8 * (1 + Below(12));
    const uint8_t slot = 2 + Below(4);
    const Snippet snippets[] = {
        {{0x55, 0x48, 0x89, 0xe5},
         {kCfaDefCfa, 6, 16, kCfaOffset | 6, 2}},  // push rbp; mov rbp, rsp
        {{0x55}, {kCfaDefCfaOffset, size, kCfaOffset | 6, slot}},  // push rbp
        {{0x53}, {kCfaDefCfaOffset, size, kCfaOffset | 3, slot}},  // push rbx
        {{0x48, 0x83, 0xec, size}, {kCfaDefCfaOffset, size}},      // sub rsp
        {{0x48, 0x83, 0xc4, size}, {kCfaDefCfaOffset, 8}},         // add rsp
        {{0x48, 0x89, 0xe3}, {kCfaDefCfaRegister, 3}},  // mov rbx, rsp
        {{0x48, 0x89, 0xeb}, {kCfaRegister, 6, 3}},     // mov rbx, rbp
        {{0x31, 0xed},
         {kCfaUndefined,
          Below(2) == 0 ? uint8_t{16} : uint8_t{6}}},     // xor ebp, ebp
        {{0x5d}, {kCfaRememberState, kCfaDefCfa, 7, 8}},  // pop rbp
        {{0xc9}, {kCfaRestore | 6, kCfaDefCfa, 7, 8}},    // leave
        {{0xc3}, {}},                                     // ret
        {{0xff, 0xd0}, {}},                               // call rax
        {{0xe8, Small(256), Small(3), 0, 0}, {}},         // call
        {{0x74, Small(8)}, {}},                           // je
        // and rsp, -64, as GCC describes it.
        {{0x48, 0x83, 0xe4, 0xc0},
         {kCfaDefCfaExpression, 3, kOpBreg0 + 6, 0x78, kOpDeref, kCfaExpression,
          6, 2, kOpBreg0 + 6, 0}},
    };
    return snippets[Below(std::size(snippets))];
  }

  void Extend(Part& function) {
    const Snippet snippet = NewSnippet();
    Bytes bytes = {
        function.Byte(0),
        static_cast<uint8_t>(function.code().size() + snippet.code.size())};
    const uint8_t advance = kCfaAdvanceLoc | snippet.code.size();
    for (const Input piece :
         {function.code(), Input(snippet.code), function.cfi(),
          Input(&advance, 1), Input(snippet.cfi)})
      bytes.insert(bytes.end(), piece.begin(), piece.end());
    function.bytes = bytes;
  }

  Part NewFunction() {
    // mov eax, 15; syscall, with the rules of glibc's signal trampoline.
    if (Below(12) == 0) {
      return {Part::kFunction,
              {static_cast<uint8_t>(Part::kSignalFrame | Below(2)),
               7,
               0xb8,
               15,
               0,
               0,
               0,
               0x0f,
               0x05,
               kCfaDefCfaExpression,
               4,
               kOpBreg0 + 7,
               0xa0,
               1,
               kOpDeref,
               kCfaExpression,
               16,
               3,
               kOpBreg0 + 7,
               0xa8,
               1,
               kCfaExpression,
               6,
               3,
               kOpBreg0 + 7,
               0xf8,
               0}};
    }
    Part function = {
        Part::kFunction,
        {static_cast<uint8_t>(Below(2) == 0 ? 0 : 1 << Below(6)), 0}};
    for (size_t count = 1 + Below(6); count > 0; --count) Extend(function);
    return function;
  }

  std::minstd_rand random_;
};

}  // namespace
}  // namespace unspool::fuzz

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size,
                                          size_t max_size, unsigned seed) {
  unspool::fuzz::Blueprint parts = unspool::fuzz::ReadBlueprint({data, size});
  unspool::fuzz::Mutator(seed).Mutate(parts);
  return WriteBlueprint(parts, {data, max_size});
}
