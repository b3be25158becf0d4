#include "profile/inside/link.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/time.h>

#include <cerrno>
#include <utility>

#include "base/os/file.h"
#include "base/syscall.h"
#include "base/text/text_writer.h"

namespace unspool::profile {
namespace {

// These return 0 or an errno value. libc's calls would be cancellation points.
int Connect(const Config& config, File& connection) {
  const int64_t made =
      Syscall(SYS_socket, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (made < 0) return -made;
  connection.Adopt(made);
  // A collector that is stopped must not stop the program.
  const timeval limit = {1, 0};
  Syscall(SYS_setsockopt, made, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
  sockaddr_un address = {AF_UNIX, {}};
  std::memcpy(address.sun_path, config.socket_path, sizeof address.sun_path);
  return -Syscall(SYS_connect, made, &address, sizeof address);
}

int Send(const File& connection, Message message, int passed) {
  iovec byte = {&message, 1};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof passed)] = {};
  msghdr header = {
      nullptr, 0, &byte, 1, control, passed >= 0 ? sizeof control : 0, 0};
  if (cmsghdr* rights = CMSG_FIRSTHDR(&header)) {
    rights->cmsg_len = CMSG_LEN(sizeof passed);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(rights), &passed, sizeof passed);
  }
  return -std::min<int64_t>(
      0, Syscall(SYS_sendmsg, connection.descriptor(), &header, MSG_NOSIGNAL));
}

int OpenAndSend(const Config& config, Ring** ring) {
  File connection;
  if (const int error = Connect(config, connection)) return error;
  // Growing it beyond the limit would raise SIGXFSZ.
  if (rlimit limit = {};
      Syscall(SYS_prlimit64, 0, RLIMIT_FSIZE, nullptr, &limit) == 0 &&
      limit.rlim_cur < sizeof(Ring))
    return EFBIG;
  int64_t result = Syscall(SYS_memfd_create, "unspool-samples",
                           MFD_CLOEXEC | MFD_ALLOW_SEALING);
  if (result < 0) return -result;
  File memory;
  memory.Adopt(result);
  result = Syscall(SYS_ftruncate, memory.descriptor(), sizeof(Ring));
  // So that neither side can make the other fault.
  if (result == 0)
    result =
        Syscall(SYS_fcntl, memory.descriptor(), F_ADD_SEALS, F_SEAL_SHRINK);
  if (result == 0)
    result = Syscall(SYS_mmap, nullptr, sizeof(Ring), PROT_READ | PROT_WRITE,
                     MAP_SHARED, memory.descriptor(), 0);
  if (result < 0) return -result;
  *ring = reinterpret_cast<Ring*>(result);
  Syscall(SYS_madvise, *ring, sizeof(Ring), MADV_DONTFORK);
  Syscall(SYS_madvise, *ring, sizeof(Ring), MADV_DONTDUMP);
  return Send(connection, kHello, memory.descriptor());
}

}  // namespace

int OpenRing(const Config& config, Ring** ring) {
  *ring = nullptr;
  const int error = OpenAndSend(config, ring);
  if (error != 0) CloseRing(std::exchange(*ring, nullptr));
  return error;
}

void CloseRing(Ring* ring) {
  if (ring != nullptr) Syscall(SYS_munmap, ring, sizeof(Ring));
}

int ReadReply(int descriptor, std::span<char> text) {
  BoundedText kept(text);
  int number = 0;
  bool is_in_text = false;
  char piece[256] = {};
  for (int64_t size;
       (size = Syscall(SYS_read, descriptor, piece, sizeof piece)) > 0 ||
       size == -EINTR;) {
    for (int64_t i = 0; i < size; ++i) {
      if (is_in_text) {
        kept.append({&piece[i], 1});
      } else if (piece[i] >= '0' && piece[i] <= '9') {
        number = (number * 10 + piece[i] - '0') % 4096;
      } else {
        is_in_text = true;
      }
    }
  }
  if (is_in_text) return number;
  kept.append("the unspool command ended without a word");
  return EIO;
}

int AskToFinish(const Config& config, std::span<char> message) {
  File connection;
  if (Connect(config, connection) != 0 || Send(connection, kFinish, -1) != 0) {
    BoundedText(message).append(
        "the unspool command that gathered the samples cannot be reached");
    return EIO;
  }
  return ReadReply(connection.descriptor(), message);
}

}  // namespace unspool::profile
