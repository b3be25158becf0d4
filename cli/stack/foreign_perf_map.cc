#include "cli/stack/foreign_perf_map.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "absl/strings/str_cat.h"
#include "crash/gather/generated_names.h"

namespace unspool::cli {

ForeignPerfMap::ForeignPerfMap(const std::string& folder, uint64_t process,
                               uid_t owner, int64_t earliest, int64_t latest) {
  // A symbolic link there would be followed from our root, and not from its.
  File held;
  struct stat status = {};
  if (held.Open(folder.c_str(), O_PATH | O_DIRECTORY | O_NOFOLLOW) == 0 &&
      map_.Open(absl::StrCat("/proc/self/fd/", held.descriptor(), "/perf-",
                             process, ".map")
                    .c_str(),
                O_NOFOLLOW) == 0 &&
      fstat(map_.descriptor(), &status) == 0 && S_ISREG(status.st_mode) &&
      status.st_uid == owner && (status.st_mode & S_IWOTH) == 0 &&
      status.st_mtime >= earliest && status.st_mtime <= latest)
    size_ = status.st_size;
}

void ForeignPerfMap::Name(StackReport& report) const {
  if (size_ != 0) crash::NameFromPerfMap(map_, size_, report.builder());
}

}  // namespace unspool::cli
