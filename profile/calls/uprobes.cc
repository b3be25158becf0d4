#include "profile/calls/uprobes.h"

#include <fcntl.h>
#include <linux/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "base/os/clock.h"

namespace unspool::profile {
namespace {

// In no folder, so that nothing changes for anyone else.
int MountTracefs() {
  File context;
  context.Adopt(
      static_cast<int>(syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC)));
  syscall(SYS_fsconfig, context.descriptor(), FSCONFIG_CMD_CREATE, nullptr,
          nullptr, 0);
  return static_cast<int>(
      syscall(SYS_fsmount, context.descriptor(), FSMOUNT_CLOEXEC, 0));
}

}  // namespace

Uprobes::Uprobes()
    : group_(absl::StrCat("unspool_", getpid(), "_",
                          absl::Hex(FastNanoseconds()))) {
  if (tracefs_.Open("/sys/kernel/tracing/events/..", O_DIRECTORY) != 0)
    tracefs_.Adopt(MountTracefs());
  definitions_.Adopt(openat(tracefs_.descriptor(), "uprobe_events",
                            O_WRONLY | O_APPEND | O_CLOEXEC));
}

Uprobes::~Uprobes() {
  for (size_t number = 0; number < count_; ++number)
    Write("-:" + NameOf(number));
}

std::string Uprobes::NameOf(size_t number) const {
  return absl::StrCat(group_, "/file", number);
}

bool Uprobes::Write(const std::string& command) const {
  return write(definitions_.descriptor(), command.data(), command.size()) >= 0;
}

std::optional<uint64_t> Uprobes::Define(
    const std::string& path, const std::vector<uint64_t>& file_offsets) {
  const std::string name = NameOf(count_++);
  for (const uint64_t offset : file_offsets) {
    if (!Write(absl::StrCat("p:", name, " ", path, ":0x", absl::Hex(offset))))
      return std::nullopt;
  }
  File id;
  id.Adopt(openat(tracefs_.descriptor(), ("events/" + name + "/id").c_str(),
                  O_RDONLY | O_CLOEXEC));
  char text[24] = {};
  if (read(id.descriptor(), text, sizeof text - 1) <= 0) return std::nullopt;
  return std::strtoull(text, nullptr, 10);
}

}  // namespace unspool::profile
