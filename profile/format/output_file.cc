#include "profile/format/output_file.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <optional>
#include <tuple>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/os/file.h"

namespace unspool::profile {
namespace {

constexpr char kAccessList[] = "system.posix_acl_access";

// Root can do us any harm without a trick, so its files count as ours.
bool IsOthers(const struct stat& entry) {
  return entry.st_uid != geteuid() && entry.st_uid != 0;
}

// Whether anyone at all could have made this entry. The kernel's
// fs.protected_symlinks and fs.protected_regular ask much the same, but they
// may be off, and do not cover a rename.
bool MayBePlanted(const struct stat& entry, const struct stat& folder) {
  return (folder.st_mode & S_IWOTH) != 0 && IsOthers(entry) &&
         entry.st_uid != folder.st_uid;
}

// A path that has been followed one name at a time. All that comes after goes
// through the descriptor of its folder, so nobody can redirect it.
class Destination {
 public:
  explicit Destination(std::string path) : path_(std::move(path)) {}

  absl::Status Resolve() {
    constexpr int kMaxLinks = 40;
    if (!Enter(AT_FDCWD, path_.starts_with('/') ? "/" : ".")) return Failure();
    PushNames(path_);
    for (int links = 0;;) {
      name_ = std::move(names_.back());
      names_.pop_back();
      File entry;
      struct stat status;
      entry.Adopt(
          openat(folder(), name_.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
      if (entry.descriptor() < 0 || fstat(entry.descriptor(), &status) != 0)
        return errno == ENOENT && names_.empty() ? Check() : Failure();
      if (S_ISLNK(status.st_mode)) {
        if (++links > kMaxLinks) return Failure(ELOOP);
        if (!Follow(entry, status)) return Failure();
      } else if (names_.empty()) {
        old_ = status;
        return Check();
      } else if (!Enter(entry.descriptor(), ".")) {
        return Failure();
      }
    }
  }

  // Writes a new file in the folder, and either moves it into place or removes
  // it.
  absl::Status Write(std::string_view bytes, bool is_kept) const {
    uint64_t random = 0;
    if (getentropy(&random, sizeof random) != 0) return Failure();
    const std::string part =
        absl::StrCat(".unspool-", absl::Hex(random), ".part");
    // It is private until it has the mode of the file that it replaces.
    const int descriptor =
        openat(folder(), part.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
               old_ ? 0600 : 0666);
    if (descriptor < 0) return Failure();
    absl::Status status;
    while (!bytes.empty() && status.ok()) {
      const ssize_t size = write(descriptor, bytes.data(), bytes.size());
      if (size >= 0) bytes.remove_prefix(size);
      if (size < 0 && errno != EINTR) status = Failure();
    }
    if (old_ && !MayBePlanted(*old_, folder_status_)) CopyAccessTo(descriptor);
    if (close(descriptor) != 0) status.Update(Failure());
    if (status.ok() && is_kept &&
        renameat(folder(), part.c_str(), folder(), name_.c_str()) != 0)
      status = Failure();
    if (!status.ok() || !is_kept) unlinkat(folder(), part.c_str(), 0);
    return status;
  }

 private:
  struct Link {
    std::string name;
    uid_t owner;
  };

  int folder() const { return folder_.descriptor(); }

  absl::Status Failure(int error = errno) const {
    return absl::ErrnoToStatus(error, "cannot write '" + path_ + "'");
  }
  absl::Status Refusal(const std::string& reason) const {
    return absl::FailedPreconditionError("cannot write '" + path_ +
                                         "': " + reason);
  }

  bool Enter(int from, const char* name) {
    const int descriptor = openat(from, name, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0) return false;
    folder_.Adopt(descriptor);
    return fstat(descriptor, &folder_status_) == 0;
  }

  void PushNames(const std::string& path) {
    std::vector<std::string> names = absl::StrSplit(path, '/');
    for (; !names.empty(); names.pop_back())
      names_.push_back(names.back().empty() ? "." : names.back());
  }

  bool Follow(const File& link, const struct stat& status) {
    // The text of a link such as /proc/PID/root is not where it leads.
    if (struct statfs system; !names_.empty() &&
                              fstatfs(folder(), &system) == 0 &&
                              system.f_type == PROC_SUPER_MAGIC)
      return Enter(folder(), name_.c_str());
    // Others' links to folders are common, so they count only if anyone could
    // have made them, or if we are root. A link to a file always counts.
    if (IsOthers(status) && (names_.empty() || geteuid() == 0 ||
                             MayBePlanted(status, folder_status_)))
      untrusted_links_.push_back({name_, status.st_uid});
    std::string target(PATH_MAX, '\0');
    const ssize_t size =
        readlinkat(link.descriptor(), "", target.data(), target.size());
    if (size < 0) return false;
    target.resize(size);
    PushNames(target);
    return !target.starts_with('/') || Enter(AT_FDCWD, "/");
  }

  absl::Status Check() const {
    const uid_t folder_owner = folder_status_.st_uid;
    // A link may lead where its owner could have replaced the file anyway.
    for (const auto& [name, owner] : untrusted_links_) {
      if (owner != folder_owner)
        return Refusal(
            "the link '" + name +
            "' is another user's, and leads to a folder that is not theirs");
    }
    if (!old_) return absl::OkStatus();
    if (!S_ISREG(old_->st_mode)) return Refusal("it is not a regular file");
    if (faccessat(folder(), name_.c_str(), W_OK, 0) != 0) return Failure();
    // The rename would fail, but only once the recording is over.
    const uid_t user = geteuid();
    if ((folder_status_.st_mode & S_ISVTX) != 0 && user != 0 &&
        user != old_->st_uid && user != folder_owner)
      return Refusal("it is another user's, in a shared folder");
    return absl::OkStatus();
  }

  // Whatever fails here leaves the file open to fewer users, not to more.
  void CopyAccessTo(int descriptor) const {
    constexpr auto kUnchanged = static_cast<uid_t>(-1);
    // No call reads an attribute relative to a folder's descriptor.
    const std::string old_path =
        absl::StrCat("/proc/self/fd/", folder(), "/", name_);
    std::string list(XATTR_SIZE_MAX, '\0');
    const ssize_t size =
        lgetxattr(old_path.c_str(), kAccessList, list.data(), list.size());
    const bool has_no_list = size < 0 && (errno == ENODATA || errno == ENOTSUP);
    // The folder may have handed down a list that the old file did not have.
    fremovexattr(descriptor, kAccessList);
    mode_t mode = old_->st_mode & ACCESSPERMS;
    if (fchown(descriptor, kUnchanged, old_->st_gid) != 0 ||
        (!has_no_list && (size < 0 || fsetxattr(descriptor, kAccessList,
                                                list.data(), size, 0) != 0))) {
      // The group's rights were meant for others, so it gets only everyone's.
      mode &= ~S_IRWXG | (mode & S_IRWXO) << 3;
    }
    fchmod(descriptor, mode);
    // Only root can give a file away.
    std::ignore = fchown(descriptor, old_->st_uid, kUnchanged);
  }

  const std::string path_;
  // Those that are still to be followed, with the next one last.
  std::vector<std::string> names_;
  std::vector<Link> untrusted_links_;
  File folder_;
  struct stat folder_status_ = {};
  std::string name_;
  std::optional<struct stat> old_;
};

}  // namespace

absl::Status ReplaceFile(const std::string& path, std::string_view bytes) {
  Destination destination(path);
  const absl::Status status = destination.Resolve();
  return status.ok() ? destination.Write(bytes, /*is_kept=*/true) : status;
}

absl::Status CheckReplaceable(const std::string& path) {
  Destination destination(path);
  const absl::Status status = destination.Resolve();
  return status.ok() ? destination.Write("test", /*is_kept=*/false) : status;
}

}  // namespace unspool::profile
