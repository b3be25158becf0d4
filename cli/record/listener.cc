#include "cli/record/listener.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "base/environment.h"

namespace unspool::cli {
namespace {

using profile::Ring;

// Null unless the memory can be relied on to stay.
std::shared_ptr<Ring> MapRing(const File& memory) {
  const int seals = fcntl(memory.descriptor(), F_GET_SEALS);
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 ||
      memory.extent().size() < sizeof(Ring))
    return nullptr;
  void* mapped = mmap(nullptr, sizeof(Ring), PROT_READ | PROT_WRITE, MAP_SHARED,
                      memory.descriptor(), 0);
  if (mapped == MAP_FAILED) return nullptr;
  madvise(mapped, sizeof(Ring), MADV_DONTFORK);
  return {static_cast<Ring*>(mapped), [](Ring* ring) {
            ring->is_closed() = true;
            munmap(ring, sizeof(Ring));
          }};
}

std::optional<Visit> Receive(std::unique_ptr<File> connection) {
  // The message follows at once, unless its sender has been stopped.
  const timeval limit = {1, 0};
  setsockopt(connection->descriptor(), SOL_SOCKET, SO_RCVTIMEO, &limit,
             sizeof limit);
  ucred peer = {};
  socklen_t size = sizeof peer;
  profile::Message message = {};
  iovec byte = {&message, 1};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {};
  msghdr header = {nullptr, 0, &byte, 1, control, sizeof control, 0};
  if (getsockopt(connection->descriptor(), SOL_SOCKET, SO_PEERCRED, &peer,
                 &size) != 0 ||
      recvmsg(connection->descriptor(), &header, MSG_CMSG_CLOEXEC) != 1) {
    return std::nullopt;
  }
  Visit visit = {peer.pid, message, nullptr, std::move(connection)};
  if (const cmsghdr* rights = CMSG_FIRSTHDR(&header);
      rights != nullptr && rights->cmsg_type == SCM_RIGHTS) {
    int descriptor = -1;
    std::memcpy(&descriptor, CMSG_DATA(rights), sizeof descriptor);
    File memory;
    memory.Adopt(descriptor);
    visit.ring = MapRing(memory);
    if (struct stat status; fstat(descriptor, &status) == 0)
      visit.ring_inode = status.st_ino;
  }
  return visit;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Listener>> Listener::Open() {
  std::unique_ptr<Listener> listener(new Listener);
  sockaddr_un address = {AF_UNIX, {}};
  for (const std::string_view parent :
       {Variable("TMPDIR"), std::string_view("/tmp"),
        std::string_view("/dev/shm")}) {
    std::string folder = std::string(parent) + "/unspool-XXXXXX";
    if (!parent.starts_with('/') ||
        (folder + "/socket").size() >= sizeof address.sun_path ||
        mkdtemp(folder.data()) == nullptr)
      continue;
    listener->folder_ = folder;
    break;
  }
  if (listener->folder_.empty())
    return absl::ErrnoToStatus(errno,
                               "cannot make a folder in /tmp; set TMPDIR");
  listener->path().copy(address.sun_path, sizeof address.sun_path);
  listener->socket_.Adopt(
      socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const int socket = listener->socket_.descriptor();
  if (socket < 0 ||
      bind(socket, reinterpret_cast<const sockaddr*>(&address),
           sizeof address) != 0 ||
      listen(socket, SOMAXCONN) != 0) {
    return absl::ErrnoToStatus(errno,
                               "cannot listen on '" + listener->path() + "'");
  }
  return listener;
}

Listener::~Listener() {
  if (folder_.empty()) return;
  unlink(path().c_str());
  rmdir(folder_.c_str());
}

void Listener::Wait(std::chrono::milliseconds timeout) const {
  pollfd entry = {socket_.descriptor(), POLLIN, 0};
  poll(&entry, 1, static_cast<int>(timeout.count()));
}

std::optional<Visit> Listener::Next() const {
  for (;;) {
    auto connection = std::make_unique<File>();
    connection->Adopt(
        accept4(socket_.descriptor(), nullptr, nullptr, SOCK_CLOEXEC));
    if (connection->descriptor() < 0) return std::nullopt;
    if (std::optional<Visit> visit = Receive(std::move(connection)))
      return visit;
  }
}

}  // namespace unspool::cli
