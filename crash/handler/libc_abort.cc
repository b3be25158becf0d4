#include "crash/handler/libc_abort.h"

#include <gnu/libc-version.h>
#include <unspool/unspool.h>

#include <cstdlib>

#include "base/os/signals.h"
#include "unwind/modules/exports.h"
#include "unwind/self/known_modules.h"
#include "unwind/self/self.h"

namespace unspool::crash {

uint64_t AddressInLibc() {
  // This uses a string of libc's, since the address of a function may be that
  // of a PLT stub.
  return reinterpret_cast<uint64_t>(gnu_get_libc_version());
}

bool IsInLibc(uint64_t address) {
  unspool::Module libc;
  return FindModule(AddressInLibc(), Pinned::kNo, &libc) &&
         libc.mapping.Contains(address);
}

bool IsRaisedByAbort(const siginfo_t& info, const void* context) {
  // abort calls raise within so many bytes of its start.
  constexpr uint64_t kReach = 400;
  if (info.si_signo != SIGABRT || info.si_code != SI_TKILL ||
      static_cast<uint32_t>(info.si_pid) != ProcessId())
    return false;
  // A static program exports nothing.
  AddressRange code = FindExport(Self(), AddressInLibc(), "abort");
  if (code.empty())
    code = AddressRange::Sized(reinterpret_cast<uint64_t>(&abort), kReach);
  void* pcs[5];
  const int count = unspool_backtrace_context(context, pcs, std::size(pcs));
  for (int i = 1; i < count; ++i) {
    if (code.Contains(reinterpret_cast<uint64_t>(pcs[i]) - 1)) return true;
  }
  return false;
}

}  // namespace unspool::crash
