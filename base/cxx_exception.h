// What lies in front of a thrown C++ object, in libstdc++
// (libsupc++/unwind-cxx.h) and in libc++abi 10 or later (src/cxa_exception.h).
// Signal-safe.
//
//   libstdc++                  libc++abi
//   -128  reference count      spare
//   -120  spare                reference count
//   -112  type                 type
//    -32  _Unwind_Exception, which starts with the class
//      0  the object
//
// std::rethrow_exception throws a "dependent" header, which points to the
// object.
#ifndef UNSPOOL_BASE_CXX_EXCEPTION_H_
#define UNSPOOL_BASE_CXX_EXCEPTION_H_

#include <cstdint>
#include <optional>

namespace unspool::cxx {

struct Exception {
  static constexpr uint64_t kUnwindHeaderSize = 32;

  // Empty for another language's exception. A dependent one gives its primary.
  template <typename Reader>
  static std::optional<Exception> Of(Reader memory, uint64_t object) {
    // "GNUCC++" and "CLNGC++", and a last byte that is 1 if it is dependent.
    constexpr uint64_t kGnuClass = 0x474e5543432b2b00;
    constexpr uint64_t kLlvmClass = 0x434c4e47432b2b00;
    uint64_t kind = 0;
    if (!memory.Read(object - kUnwindHeaderSize, &kind)) return std::nullopt;
    if ((kind == kGnuClass + 1 || kind == kLlvmClass + 1) &&
        !(memory.Read(object - (kind == kGnuClass + 1 ? 112 : 120), &object) &&
          object != 0 && memory.Read(object - kUnwindHeaderSize, &kind)))
      return std::nullopt;
    if (kind != kGnuClass && kind != kLlvmClass) return std::nullopt;
    return Exception{object, kind == kGnuClass};
  }

  // From __cxa_eh_globals::caughtExceptions, which points to the start of a
  // header.
  template <typename Reader>
  static std::optional<Exception> OfHeader(Reader memory, uint64_t header) {
    const auto gnu = Of(memory, header + 112);
    return gnu ? gnu : Of(memory, header + 128);
  }

  // Both runtimes zero it, and never use it.
  uint64_t spare_word() const { return object - (is_gnu ? 120 : 128); }
  uint64_t type_word() const { return object - 112; }

  uint64_t object;
  bool is_gnu;
};

// What unspool keeps in the spare word.
struct alignas(8) ThrowMark {
  // It starts in the function that made the mark.
  uint32_t stack;
  // The low half of that function's return address. A process may have several
  // copies of unspool, each with its own hook and IDs, and this tells whose it
  // is.
  uint32_t place_in_hook;
};

}  // namespace unspool::cxx

#endif  // UNSPOOL_BASE_CXX_EXCEPTION_H_
