#include "base/os/sandbox.h"

#include <linux/seccomp.h>
#include <sys/prctl.h>

#include <atomic>
#include <string_view>

#include "base/os/file.h"
#include "base/syscall.h"

namespace unspool {
namespace {

// It guards no other data, so any memory order would do.
constinit std::atomic<bool> are_filters_trusted = false;

// 0 if there was no sandbox. Written before there can be a reader.
constinit int filters_at_start = 0;

// A program that sandboxes itself sets no_new_privs first, and may have the
// kernel kill for a call that it did not expect. A filter without that flag is
// a container runtime's, which allows the call or refuses it with an error.
bool HasFilterThatMayKill() {
  const int64_t mode = Syscall(SYS_prctl, PR_GET_SECCOMP);
  return mode != 0 && (mode != SECCOMP_MODE_FILTER ||
                       Syscall(SYS_prctl, PR_GET_NO_NEW_PRIVS) != 0);
}

[[gnu::constructor(101)]] void CountFiltersAtStart() {
  if (HasFilterThatMayKill()) filters_at_start = SeccompFilterCount();
}

}  // namespace

// Asked every time, since a filter can be installed at any moment.
bool IsSandboxed() {
  return !are_filters_trusted.load() && HasFilterThatMayKill();
}

bool WasSandboxedAtStart() { return filters_at_start != 0; }

bool HasOwnSandbox() {
  return IsSandboxed() &&
         (!WasSandboxedAtStart() || SeccompFilterCount() != filters_at_start);
}

int SeccompFilterCount() {
  constexpr std::string_view kKey = "\nSeccomp_filters:\t";
  // The list of groups comes first, and can have 65,536 numbers.
  constexpr int64_t kMaxFileSize = 1 << 20;
  File file;
  if (file.Open("/proc/thread-self/status") != 0) return -1;
  size_t matched = 0;
  int count = 0;
  char buffer[512];
  for (int64_t offset = 0; offset < kMaxFileSize;) {
    const int64_t size =
        Syscall(SYS_pread64, file.descriptor(), buffer, sizeof buffer, offset);
    if (size <= 0) break;
    offset += size;
    for (const char next : std::string_view(buffer, size)) {
      if (matched < kKey.size()) {
        matched = next == kKey[matched] ? matched + 1 : next == '\n' ? 1 : 0;
      } else if (next >= '0' && next <= '9') {
        count = count * 10 + (next - '0');
      } else {
        return count;
      }
    }
  }
  return -1;
}

void TrustSeccompFilters(bool is_trusted) {
  are_filters_trusted.store(is_trusted);
}

}  // namespace unspool
