#include "profile/inside/collector_start.h"

#include <fcntl.h>
#include <spawn.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstdio>

#include "base/os/file.h"
#include "base/os/find_command.h"
#include "base/syscall.h"
#include "base/text/text_writer.h"
#include "profile/inside/link.h"

namespace unspool::profile {

int Refuse(int error, std::span<char> message, std::string_view text,
           std::string_view more) {
  BoundedText kept(message);
  TextWriter(&kept).Put(text).Put(more);
  return error;
}

int StartCollector(const unspool_profile_options& options,
                   std::span<char> reply) {
  // The collector would write files with privileges that its user lacks.
  if (Syscall(SYS_getuid) != Syscall(SYS_geteuid) ||
      Syscall(SYS_getgid) != Syscall(SYS_getegid))
    return Refuse(EPERM, reply,
                  "a setuid or setgid program cannot be profiled");
  char command[PATH_MAX];
  if (options.helper_path != nullptr) {
    BoundedText path(command);
    path.append(options.helper_path);
    if (path.is_cut())
      return Refuse(ENAMETOOLONG, reply, "helper_path is too long");
  } else {
    FindCommand(command);
    if (command[0] == '\0')
      return Refuse(ENOENT, reply,
                    "the unspool command was not found; put it on PATH or give "
                    "helper_path");
  }
  char frequency[24];
  char overhead[32];
  std::snprintf(frequency, sizeof frequency, "%u", options.frequency);
  // Not %f, whose point depends on the locale.
  std::snprintf(overhead, sizeof overhead, "%.0fe-6",
                options.max_overhead_percent * 1e6);
  const char* arguments[12] = {"unspool", kHelperSubcommand};
  size_t count = 2;
  const auto add = [&](bool is_given, const char* name, const char* value) {
    if (!is_given) return;
    arguments[count++] = name;
    arguments[count++] = value;
  };
  add(options.path != nullptr, "-o", options.path);
  add(options.event != nullptr, "-e", options.event);
  add(options.frequency != 0, "-F", frequency);
  add(options.max_overhead_percent != 0, "--max-overhead", overhead);
  char debug_directories[PATH_MAX];
  WriteHelperVariable(debug_directories);
  const char* variables[] = {debug_directories, nullptr};

  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0)
    return Refuse(errno, reply, "cannot make a pipe");
  File reader;
  reader.Adopt(ends[0]);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  pid_t child = 0;
  const int error =
      posix_spawn(&child, command, &actions, nullptr,
                  const_cast<char**>(arguments), const_cast<char**>(variables));
  posix_spawn_file_actions_destroy(&actions);
  Syscall(SYS_close, ends[1]);
  if (error != 0) return Refuse(error, reply, "cannot run ", command);
  const int result = ReadReply(reader.descriptor(), reply);
  // It leaves the work to a child of its own, which the program never sees.
  while (Syscall(SYS_wait4, child, nullptr, 0, nullptr) == -EINTR) {
  }
  return result;
}

}  // namespace unspool::profile
