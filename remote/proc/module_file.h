// Finds the very file that another process has loaded, and holds on to it until
// its code is named. By then a memfd has gone with its process, and a path may
// lead to another file.
#ifndef UNSPOOL_REMOTE_PROC_MODULE_FILE_H_
#define UNSPOOL_REMOTE_PROC_MODULE_FILE_H_

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "base/os/file.h"
#include "remote/mapping.h"
#include "symbolize/module.h"

namespace unspool::remote {

// What the process says of a module. None of it is trusted.
struct LoadedModule {
  // It means something only in the process: it may be /proc/self/fd/3, or lie
  // in a chroot.
  std::string path;
  // Raw bytes.
  std::string build_id = {};
  // StampOf its file, or 0. A file is used only if it has the build ID, or
  // where there is none, this stamp.
  uint64_t stamp = 0;
  // Any address in its code.
  uint64_t address = 0;
  // One of its mappings, if /proc has been read already. Where there is neither
  // build ID nor stamp, its inode tells the file.
  std::optional<Mapping> mapping = {};
};

class ModuleFile {
 public:
  // Call it as soon as the module is known, while the process may still run.
  ModuleFile(pid_t process, LoadedModule module);

  // For people, and for other tools.
  const std::string& path() const { return module_.path; }

  // Valid while this lives, in our child processes too. Empty if nothing can be
  // relied on to name the code.
  std::optional<symbolize::ModuleSource> Source() const;

 private:
  void FindThroughProc(pid_t process);
  bool Hold(const std::string& path, std::optional<uint64_t> inode = {});

  LoadedModule module_;
  // Null if the file was not found.
  std::unique_ptr<File> held_;
};

}  // namespace unspool::remote

#endif  // UNSPOOL_REMOTE_PROC_MODULE_FILE_H_
