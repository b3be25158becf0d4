#include "crash/libc_abort.h"

#include <gnu/libc-version.h>
#include <unspool/unspool.h>

#include <cstdlib>

#include "base/checked_memory.h"
#include "base/signals.h"
#include "unwind/exports.h"
#include "unwind/known_modules.h"

namespace unspool::crash {
namespace {

// A string of libc's: the address of a function may be that of a stub.
uint64_t AddressInLibc() {
  return reinterpret_cast<uint64_t>(gnu_get_libc_version());
}

// Empty in a static program.
AddressRange FindInLibc(std::string_view name) {
  return FindExport(AddressInLibc(), name);
}

}  // namespace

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
  AddressRange code = FindInLibc("abort");
  if (code.empty())
    code = AddressRange::Sized(reinterpret_cast<uint64_t>(&abort), kReach);
  void* pcs[5];
  const int count = unspool_backtrace_context(context, pcs, std::size(pcs));
  for (int i = 1; i < count; ++i) {
    if (code.Contains(reinterpret_cast<uint64_t>(pcs[i]) - 1)) return true;
  }
  return false;
}

std::string_view AbortMessage(std::span<char> storage) {
  // It points to a size, and then the text.
  const AddressRange pointer = FindInLibc("__abort_msg");
  ByteSource memory(kAllAddresses, CheckedCopier());
  uint64_t block = 0;
  if (pointer.empty() || !memory.Read(pointer.start, &block) || block == 0)
    return {};
  size_t size = 0;
  while (size < storage.size() &&
         memory.Read(block + sizeof(unsigned) + size, &storage[size]) &&
         storage[size] != '\0')
    ++size;
  while (size > 0 && storage[size - 1] == '\n') --size;
  return {storage.data(), size};
}

}  // namespace unspool::crash
