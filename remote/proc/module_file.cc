#include "remote/proc/module_file.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/os/mapped_file.h"
#include "remote/mapped_modules.h"
#include "remote/proc/proc_folder.h"

namespace unspool::remote {
namespace {

std::string LinkTo(const File& file) {
  return ProcFolder(getpid()).PathOf(absl::StrCat("fd/", file.descriptor()));
}

// The collector needs descriptors for other things too.
bool IsAffordable(const File& file) {
  rlimit limit = {};
  return getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
         static_cast<rlim_t>(file.descriptor()) < limit.rlim_cur / 2;
}

}  // namespace

ModuleFile::ModuleFile(pid_t process, LoadedModule module)
    : module_(std::move(module)) {
  const bool has_only_inode = module_.build_id.empty() && module_.stamp == 0;
  if (has_only_inode && !module_.mapping) return;
  // An inode's number means something only on the process's own mounts.
  if (has_only_inode || IsLinkInProc(module_.path) || !Hold(module_.path))
    FindThroughProc(process);
}

void ModuleFile::FindThroughProc(pid_t process) {
  const ProcFolder folder = ProcFolder(process).OfLiveThread();
  std::optional<Mapping> mapping = module_.mapping;
  if (!mapping) {
    const std::vector<Mapping> mappings = folder.Mappings();
    if (const Mapping* found = MappingAt(mappings, module_.address))
      mapping = *found;
  }
  const bool is_mapped = mapping.has_value();
  // A stamp shows only what the process found at the path, and the path may
  // have come to mean another file since the module was loaded.
  std::optional<uint64_t> inode;
  if (module_.build_id.empty()) inode = is_mapped ? mapping->inode : 0;

  const std::string& path = module_.path;
  std::vector<std::string> names = {
      "exe",
      IsLinkInProc(path) ? "fd" + path.substr(path.rfind('/')) : "root" + path};
  // This needs CAP_CHECKPOINT_RESTORE, but works for any file.
  if (is_mapped) {
    names.push_back(absl::StrFormat("map_files/%x-%x", mapping->addresses.start,
                                    mapping->addresses.end));
  }
  for (const std::string& name : names) {
    if (!Hold(folder.PathOf(name), inode)) continue;
    // Whoever reads the profile would follow such a link to a file of theirs.
    if (IsLinkInProc(path)) {
      module_.path = ProcFolder(getpid()).ReadLink(
          absl::StrCat("fd/", held_->descriptor()));
    }
    return;
  }
}

bool ModuleFile::Hold(const std::string& path, std::optional<uint64_t> inode) {
  auto file = std::make_unique<File>();
  struct stat status = {};
  // O_PATH opens no device or FIFO, and breaks no lease.
  if (file->Open(path.c_str(), O_PATH) != 0 || !IsAffordable(*file) ||
      fstat(file->descriptor(), &status) != 0 || !S_ISREG(status.st_mode) ||
      inode.value_or(status.st_ino) != status.st_ino)
    return false;
  const bool is_right =
      module_.build_id.empty()
          ? module_.stamp == 0 || StampOf(status) == module_.stamp
          : symbolize::OpenModuleFile({LinkTo(*file), module_.build_id}).ok();
  if (!is_right) return false;
  module_.stamp = StampOf(status);
  held_ = std::move(file);
  return true;
}

std::optional<symbolize::ModuleSource> ModuleFile::Source() const {
  const bool has_id = !module_.build_id.empty();
  const auto source_at = [&](const std::string& path) {
    return symbolize::ModuleSource{path, module_.build_id, "", "",
                                   has_id ? 0 : module_.stamp};
  };
  const auto leads_to_it = [&](const std::string& path) {
    return module_.stamp != 0 && StampAt(path.c_str()) == module_.stamp;
  };
  // The plain path comes first, since debug files may lie beside it and the
  // symbolizer may have it cached.
  if (!IsLinkInProc(module_.path) && leads_to_it(module_.path))
    return source_at(module_.path);
  if (held_ != nullptr && leads_to_it(LinkTo(*held_)))
    return source_at(LinkTo(*held_));
  // The symbolizer checks the build ID, and can find a debug file by it.
  if (has_id) return source_at(module_.path);
  return std::nullopt;
}

}  // namespace unspool::remote
