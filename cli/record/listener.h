// The socket on which profiled processes hand over their rings.
#ifndef UNSPOOL_CLI_RECORD_LISTENER_H_
#define UNSPOOL_CLI_RECORD_LISTENER_H_

#include <sys/types.h>

#include <chrono>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "base/os/file.h"
#include "profile/inside/config.h"
#include "profile/inside/ring.h"

namespace unspool::cli {

struct Visit {
  // As the kernel says, in our namespace.
  pid_t process;
  profile::Message message;
  // For kHello.
  std::shared_ptr<profile::Ring> ring;
  std::unique_ptr<File> connection;
  // Of the ring's file.
  uint64_t ring_inode = 0;
};

class Listener {
 public:
  // In a new folder that only this user can enter.
  static absl::StatusOr<std::unique_ptr<Listener>> Open();
  ~Listener();

  std::string path() const { return folder_ + "/socket"; }

  // Returns when a visit has come, or after `timeout`.
  void Wait(std::chrono::milliseconds timeout) const;

  // Does not wait for one to come.
  std::optional<Visit> Next() const;

 private:
  Listener() = default;

  std::string folder_;
  File socket_;
};

}  // namespace unspool::cli

#endif  // UNSPOOL_CLI_RECORD_LISTENER_H_
