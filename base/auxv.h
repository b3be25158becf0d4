// The auxiliary vector. Signal-safe.
#ifndef UNSPOOL_BASE_AUXV_H_
#define UNSPOOL_BASE_AUXV_H_

#include <sys/auxv.h>

#include <cerrno>
#include <cstdint>

namespace unspool {

// 0 if the entry is missing, in which case getauxval alone would set errno.
inline uint64_t AuxiliaryValue(uint64_t type) {
  const int saved_errno = errno;
  const uint64_t value = getauxval(type);
  errno = saved_errno;
  return value;
}

}  // namespace unspool

#endif  // UNSPOOL_BASE_AUXV_H_
