// What `unspool record -e calls` puts in LD_AUDIT. Each time that the loader
// has mapped libraries, it waits for the collector to set its traps there
// before any of their code runs.
#include <link.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/un.h>

#include <algorithm>
#include <charconv>
#include <string_view>
#include <utility>

#include "base/os/file.h"
#include "base/os/sandbox.h"
#include "base/syscall.h"
#include "interpose/preload/variables.h"
#include "profile/inside/config.h"

namespace unspool::audit {
namespace {

// The loader's lock guards these.
sockaddr_un collector = {AF_UNIX, {}};
int trusted_filter_count = 0;
bool has_new_object = false;

[[gnu::constructor]] void ReadSettings(int /*count*/, char** /*arguments*/,
                                       char** environment) {
  const std::string_view name = preload::kAuditVariable;
  for (; *environment != nullptr; ++environment) {
    std::string_view text = *environment;
    if (!text.starts_with(name) || (*environment)[name.size()] != '=') continue;
    text.remove_prefix(name.size() + 1);
    const char* path =
        std::from_chars(text.begin(), text.end(), trusted_filter_count).ptr;
    for (size_t i = 0; path != text.end() && i + 1 < sizeof collector.sun_path;
         ++i)
      collector.sun_path[i] = *++path;
  }
}

void AwaitTraps() {
  constexpr int kMaxInterruptions = 100000;
  // The program's own filter might kill for a socket.
  if (collector.sun_path[0] == '\0' ||
      SeccompFilterCount() != trusted_filter_count)
    return;
  File link;
  link.Adopt(static_cast<int>(
      Syscall(SYS_socket, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)));
  const int socket = link.descriptor();
  const timeval limit = {30, 0};
  for (const int option : {SO_SNDTIMEO, SO_RCVTIMEO})
    Syscall(SYS_setsockopt, socket, SOL_SOCKET, option, &limit, sizeof limit);
  char message = profile::kLoaded;
  if (Syscall(SYS_connect, socket, &collector, sizeof collector) != 0 ||
      Syscall(SYS_sendto, socket, &message, 1, MSG_NOSIGNAL, nullptr, 0) != 1)
    return;
  int64_t result = -EINTR;
  for (int i = 0; i < kMaxInterruptions && result == -EINTR; ++i)
    result = Syscall(SYS_read, socket, &message, 1);
  // A collector that is stopped holds the program up only once.
  if (result < 0) collector.sun_path[0] = '\0';
}

}  // namespace

// Compilers may call this function of libc's.
[[noreturn]] void OnSmashedStack() asm("__stack_chk_fail");
void OnSmashedStack() { __builtin_trap(); }

}  // namespace unspool::audit

#pragma GCC visibility push(default)
extern "C" {

unsigned la_version(unsigned version) {
  return std::min<unsigned>(version, LAV_CURRENT);
}

unsigned la_objopen(link_map* /*object*/, Lmid_t /*space*/,
                    uintptr_t* /*cookie*/) {
  unspool::audit::has_new_object = true;
  return 0;
}

void la_activity(uintptr_t* /*cookie*/, unsigned state) {
  if (state == LA_ACT_CONSISTENT &&
      std::exchange(unspool::audit::has_new_object, false))
    unspool::audit::AwaitTraps();
}
}
#pragma GCC visibility pop
