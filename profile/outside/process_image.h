// The code of a process from one exec to the next, as its mappings tell it.
#ifndef UNSPOOL_PROFILE_OUTSIDE_PROCESS_IMAGE_H_
#define UNSPOOL_PROFILE_OUTSIDE_PROCESS_IMAGE_H_

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "profile/collect/jitdump_log.h"
#include "profile/outside/code_file.h"
#include "profile/outside/code_sightings.h"
#include "remote/remote_space.h"

namespace unspool::profile {

class ProcessImage {
 public:
  // Memory that can be executed.
  struct Region {
    AddressRange addresses;
    // Null for generated code.
    std::shared_ptr<const CodeFile> file;
    // What is added to the file's addresses, and to its offsets.
    uint64_t bias = 0;
    uint64_t file_start = 0;

    bool operator==(const Region&) const = default;
  };

  // If it `is_live`, its memory can be read.
  ProcessImage(pid_t process, bool is_live)
      : process_(process), is_live_(is_live) {}

  ProcessImage Fork(pid_t child);
  void Map(const remote::Mapping& mapping,
           std::shared_ptr<const CodeFile> file);

  bool is_live() const { return is_live_; }
  // The first file that was mapped, or "".
  std::string program() const {
    return program_ != nullptr ? program_->path() : "";
  }
  const Region* RegionAt(uint64_t address) const;

  CodeSightings& sightings() { return sightings_; }

  // Null unless it has one.
  JitdumpLog* jitdump() const { return jitdump_.get(); }
  void SetJitdump(std::unique_ptr<JitdumpLog> log) {
    jitdump_ = std::move(log);
  }

  // Valid until a call on any image. Memory is read through `thread`, and anew
  // whenever `epoch` changes.
  remote::RemoteSpace& Space(pid_t thread, uint64_t epoch);

  // Whether the system has refused to let us read its memory.
  bool is_memory_forbidden() const { return is_memory_forbidden_; }

 private:
  // By the ends of their extents.
  using Modules = std::map<uint64_t, Region>;
  struct SharedSpace;

  void AddRegion(Region region);
  void UpdateSpace();
  bool Read(uint64_t address, void* out, size_t size);
  bool IsGenerated(uint64_t address) const;
  bool IsLostCode(uint64_t address);
  bool ReadNow(uint64_t address, void* out, size_t size);
  bool ReadLive(uint64_t address, void* out, size_t size);

  pid_t process_;
  pid_t thread_ = 0;
  bool is_live_;
  bool is_memory_forbidden_ = false;
  bool has_generated_code_ = false;
  std::shared_ptr<const CodeFile> program_;
  // By their ends.
  std::map<uint64_t, Region> regions_;
  Modules modules_;
  // Forks share it, with all that it has learnt, until their code differs.
  std::shared_ptr<SharedSpace> space_;
  bool is_space_stale_ = true;
  std::unique_ptr<JitdumpLog> jitdump_;
  CodeSightings sightings_;
  // As they were last read. The last samples are unwound after the process has
  // freed its code, or gone.
  absl::flat_hash_map<uint64_t, std::string> last_pages_;
};

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_OUTSIDE_PROCESS_IMAGE_H_
