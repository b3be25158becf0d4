// Decides whether a descriptor is a place for a report. Programs close
// descriptors, and their numbers then go to data files and to clients' sockets.
// Signal-safe.
#ifndef UNSPOOL_CRASH_HANDLER_DESTINATION_H_
#define UNSPOOL_CRASH_HANDLER_DESTINATION_H_

#include <sys/stat.h>

#include <optional>

#include "base/os/file_identity.h"

namespace unspool::crash {

// A descriptor, and the file that it had at some moment.
class Destination {
 public:
  // 0 stands for standard error, as in the options.
  static Destination Of(int descriptor);

  // The same descriptor with the file that it has now. Empty unless that is the
  // file which was meant, or a log that has taken its place.
  std::optional<Destination> Confirm() const;

  // Returns false if the descriptor has another file by now. Otherwise it sees
  // to it that the next write goes after all that the file holds.
  bool PrepareWrite() const;

  int descriptor() const { return descriptor_; }

 private:
  // Takes the descriptor's present file, and returns its status.
  struct stat Refresh();
  bool HasFileOf(const Destination& other) const;
  bool IsAtEnd(const struct stat& status) const;
  bool MayBeStandardError(const struct stat& status) const;
  bool MayBeNewLog(const struct stat& status) const;

  int descriptor_ = 0;
  // Whether the program named it, or left it at standard error.
  bool is_given_ = false;
  bool is_local_socket_ = false;
  FileIdentity file_;
  // O_ACCMODE and O_APPEND. A closed descriptor counts as O_RDONLY.
  int mode_ = O_RDONLY;
};

}  // namespace unspool::crash

#endif  // UNSPOOL_CRASH_HANDLER_DESTINATION_H_
