// Finds the very file that a process had mapped as code, and reads it as it was
// loaded.
#ifndef UNSPOOL_PROFILE_OUTSIDE_CODE_FILE_H_
#define UNSPOOL_PROFILE_OUTSIDE_CODE_FILE_H_

#include <elf.h>
#include <sys/types.h>

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "base/os/file.h"
#include "profile/collect/code_table.h"
#include "remote/mapping.h"

namespace unspool::profile {

// Addresses are as the file numbers them.
class CodeFile {
 public:
  explicit CodeFile(std::string path) : path_(std::move(path)) {}

  const std::string& path() const { return path_; }
  // Raw bytes.
  const std::string& build_id() const { return build_id_; }
  bool is_found() const { return !segments_.empty(); }
  const ModuleContents& contents() const { return contents_; }

  // The rest is for a file that has been found.

  // It serves while this lives.
  std::string OpenablePath() const;
  uint64_t header() const { return header_; }
  AddressRange extent() const { return extent_; }
  // The segment of code that a mapping from `offset` on is of, or null.
  const Elf64_Phdr* CodeSegmentAt(uint64_t offset) const;
  // Within one page. Writable memory is as it was before the program ran.
  bool Read(uint64_t address, void* out, size_t size,
            bool may_be_writable) const;

 private:
  friend class CodeFiles;

  bool Open(const std::string& path);
  bool Hold(pid_t process, remote::LoadedModule module);
  bool OpenImage(std::string_view image);

  std::string path_;
  std::string build_id_;
  File file_;
  ModuleContents contents_;
  std::vector<Elf64_Phdr> segments_;
  uint64_t header_ = 0;
  AddressRange extent_;
};

// Processes share them. Each call gives null for what is no module, such as a
// JIT's memory.
class CodeFiles {
 public:
  // The process is running, or has only just ended.
  std::shared_ptr<const CodeFile> OfProcess(pid_t process,
                                            const remote::Mapping& mapping);

  // By its build ID: at its path, in perf's cache, or in one of `folders`. If
  // none was recorded, by its inode, unless it has changed since `recorded_at`.
  std::shared_ptr<const CodeFile> OfRecording(
      const remote::Mapping& mapping, const std::string& build_id,
      const std::vector<std::string>& folders, time_t recorded_at);

 private:
  // By path, inode and build ID.
  std::map<std::tuple<std::string, uint64_t, std::string>,
           std::shared_ptr<const CodeFile>>
      known_;
};

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_OUTSIDE_CODE_FILE_H_
