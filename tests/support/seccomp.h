#ifndef UNSPOOL_TESTS_SUPPORT_SECCOMP_H_
#define UNSPOOL_TESTS_SUPPORT_SECCOMP_H_

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>

#include <array>
#include <cstddef>
#include <cstdint>

#include "tests/support/check.h"

namespace unspool::test {

// From now on, the system call has a SECCOMP_RET_* result instead of running.
inline void FilterSystemCall(uint32_t number, uint32_t result) {
  std::array<sock_filter, 4> filter = {{
      {BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(seccomp_data, nr)},
      {BPF_JMP | BPF_JEQ | BPF_K, 0, 1, number},
      {BPF_RET | BPF_K, 0, 0, result},
      {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW},
  }};
  const sock_fprog program = {filter.size(), filter.data()};
  CheckCall(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0, "no_new_privs");
  CheckCall(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0,
            "seccomp");
}

}  // namespace unspool::test

#endif  // UNSPOOL_TESTS_SUPPORT_SECCOMP_H_
