// What programs that were built with libunwind 1.x expect, from its
// libunwind-common.h and libunwind-x86_64.h. Registers have their DWARF
// numbers.
#ifndef UNSPOOL_INTERPOSE_LIBUNWIND_X86_64_ABI_H_
#define UNSPOOL_INTERPOSE_LIBUNWIND_X86_64_ABI_H_

#include <cstddef>
#include <cstdint>

namespace unspool::libunwind {

inline constexpr size_t kCursorSize = size_t{127} * 8;
inline constexpr int kInitSignalFrame = 1;
// UNW_X86_64_CFA, which is the frame's sp.
inline constexpr int kCfaRegister = 17;

// Calls return the negated values of unw_error_t.
enum Result : int8_t {
  kSuccess = 0,
  kNoMemory = -2,
  kBadRegister = -3,
  kReadOnlyRegister = -4,
  kBadFrame = -7,
  kUnsupported = -8,
  kNoInformation = -10,
};

struct ProcedureInfo {
  uint64_t start;
  uint64_t end;
  // From `lsda` to `extra`.
  uint64_t rest[7];
};

}  // namespace unspool::libunwind

// Declares a function of libunwind's.
#define UNSPOOL_LOCAL(Returned, name, ...)                               \
  [[gnu::visibility("default")]] Returned Local_##name(__VA_ARGS__) asm( \
      "_ULx86_64_" #name);                                               \
  Returned Local_##name(__VA_ARGS__)
#define UNSPOOL_COMMON(Returned, name, ...)                               \
  [[gnu::visibility("default")]] Returned Common_##name(__VA_ARGS__) asm( \
      "_Ux86_64_" #name);                                                 \
  Returned Common_##name(__VA_ARGS__)

#endif  // UNSPOOL_INTERPOSE_LIBUNWIND_X86_64_ABI_H_
