// libunspool_libunwind: the calls of libunwind's that take no cursor.
// Signal-safe.

#include <atomic>
#include <cstdlib>
#include <iterator>

#include "interpose/libunwind/x86_64/abi.h"
#include "interpose/libunwind/x86_64/real_libunwind.h"

namespace unspool::libunwind {
namespace {

constexpr int kNoPolicy = -1;
std::atomic<int> pending_policy = kNoPolicy;

}  // namespace

// Null while there is no real libunwind, which reaches its own through this
// too.
[[gnu::visibility("default")]] void* local_address_space asm(
    "_ULx86_64_local_addr_space") = nullptr;

void JoinRealAddressSpace() {
  const uint64_t real = RealSymbol("_ULx86_64_local_addr_space");
  if (real == 0) return;
  local_address_space = *reinterpret_cast<void**>(real);
  if (const int policy = pending_policy.exchange(kNoPolicy);
      policy != kNoPolicy)
    CallReal("_ULx86_64_set_caching_policy", local_address_space, policy);
}

// NOLINTBEGIN(readability-identifier-naming)

// Our caches need no tending, but those of the real one serve exceptions.

UNSPOOL_LOCAL(int, set_caching_policy, void* space, int policy) {
  if (space != nullptr)
    return CallRealOr<int>(kSuccess, "_ULx86_64_set_caching_policy", space,
                           policy);
  pending_policy = policy;
  return kSuccess;
}

UNSPOOL_LOCAL(int, set_cache_size, void* space, size_t size, int flags) {
  return space != nullptr
             ? CallRealOr<int>(kSuccess, "_ULx86_64_set_cache_size", space,
                               size, flags)
             : kSuccess;
}

UNSPOOL_COMMON(void, flush_cache, void* space, uint64_t start, uint64_t end) {
  if (space != nullptr) CallReal("_Ux86_64_flush_cache", space, start, end);
}

// Only the real one offers these.

UNSPOOL_LOCAL(int, get_proc_info_by_ip, void* space, uint64_t address,
              ProcedureInfo* info, void* argument) {
  return space != nullptr ? CallReal("_ULx86_64_get_proc_info_by_ip", space,
                                     address, info, argument)
                          : kUnsupported;
}

UNSPOOL_LOCAL(int, init_remote, void* cursor, void* space, void* argument) {
  return CallReal("_ULx86_64_init_remote", cursor, space, argument);
}

UNSPOOL_LOCAL(void*, create_addr_space, void* accessors, int byte_order) {
  return CallRealOr<void*>(nullptr, "_ULx86_64_create_addr_space", accessors,
                           byte_order);
}

UNSPOOL_LOCAL(void, destroy_addr_space, void* space) {
  CallReal("_ULx86_64_destroy_addr_space", space);
}

UNSPOOL_COMMON(void*, get_accessors, void* space) {
  return space != nullptr
             ? CallRealOr<void*>(nullptr, "_Ux86_64_get_accessors", space)
             : nullptr;
}

UNSPOOL_COMMON(int, is_fpreg, int /*number*/) { return 0; }

UNSPOOL_COMMON(const char*, regname, unsigned number) {
  static constexpr char kNames[][4] = {"RAX", "RDX", "RCX", "RBX", "RSI", "RDI",
                                       "RBP", "RSP", "R8",  "R9",  "R10", "R11",
                                       "R12", "R13", "R14", "R15", "RIP"};
  return number < std::size(kNames) ? kNames[number] : "???";
}

UNSPOOL_COMMON(const char*, strerror, int error) {
  switch (-std::abs(error)) {
    case kSuccess:
      return "no error";
    case kNoMemory:
      return "the buffer is too small";
    case kBadRegister:
      return "the register is not known";
    case kReadOnlyRegister:
      return "the register cannot be written";
    case kBadFrame:
      return "bad frame";
    case kUnsupported:
      return "unsupported operation or bad value";
    case kNoInformation:
      return "nothing describes the code";
    default:
      return "unspecified error";
  }
}

// NOLINTEND(readability-identifier-naming)

}  // namespace unspool::libunwind
