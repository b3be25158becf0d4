// What `unspool record -e calls` preloads. Each time that the loader has mapped
// libraries, it waits for the collector to set its traps there before any of
// their code runs.
//
// LD_AUDIT would tell of that too. But it makes glibc size static TLS before it
// knows the libraries, and a program with jemalloc then fails to start.
#include <link.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/un.h>

#include <charconv>
#include <string_view>

#include "base/os/file.h"
#include "base/os/sandbox.h"
#include "base/syscall.h"
#include "interpose/preload/variables.h"
#include "profile/inside/config.h"

namespace unspool::loads {

[[gnu::weak,
  gnu::visibility("default")]] extern r_debug loader_state asm("_r_debug");

namespace {

// Set at start-up. After that, the loader's lock guards them.
sockaddr_un collector = {AF_UNIX, {}};
int trusted_filter_count = 0;
const link_map* last_start_up_object = nullptr;

void ReadSettings(char** environment) {
  const std::string_view name = preload::kLoadsVariable;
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

// It runs before all other constructors. Only glibc passes these arguments.
[[gnu::constructor]] void Start(int /*count*/, char** /*arguments*/,
                                char** environment) {
  if (&loader_state == nullptr) return;
  ReadSettings(environment);
  for (const link_map* object = loader_state.r_map; object != nullptr;
       object = object->l_next)
    last_start_up_object = object;
  AwaitTraps();
}

}  // namespace

// The _init that compilers give each library calls this, if it exists, before
// the library's constructors.
[[gnu::visibility("default")]] void OnInit() asm("__gmon_start__");
void OnInit() {
  if (last_start_up_object != nullptr &&
      last_start_up_object->l_next != nullptr)
    AwaitTraps();
}

// Compilers may call this function of libc's.
[[noreturn]] void OnSmashedStack() asm("__stack_chk_fail");
void OnSmashedStack() { __builtin_trap(); }

}  // namespace unspool::loads
