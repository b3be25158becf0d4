// The code that a process has announced, and the locations of its samples.
#ifndef UNSPOOL_PROFILE_COLLECT_CODE_TABLE_H_
#define UNSPOOL_PROFILE_COLLECT_CODE_TABLE_H_

#include <cstdint>
#include <cstring>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <variant>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "profile/collect/jitdump_search.h"
#include "profile/collect/perf_map.h"
#include "profile/inside/records.h"
#include "profile/profile.h"
#include "remote/proc/module_file.h"
#include "symbolize/module.h"
#include "symbolize/symbolizer.h"

namespace unspool::profile {

// Gives places for each address, as the module's file numbers it.
using Lookup = std::function<symbolize::Answer(const symbolize::ModuleSource&,
                                               const std::vector<uint64_t>&)>;

// Takes a record off the front of bytes that may be anything.
template <typename Record>
std::optional<Record> Take(std::string_view& bytes) {
  Record record;
  if (bytes.size() < sizeof record) return std::nullopt;
  std::memcpy(&record, bytes.data(), sizeof record);
  bytes.remove_prefix(sizeof record);
  return record;
}

// What can name a module's addresses. It may be nothing.
using ModuleContents =
    std::variant<std::monostate, std::shared_ptr<const remote::ModuleFile>,
                 symbolize::ModuleSource>;

class CodeTable {
 public:
  // Adds mappings and locations to `profile`. Beyond `max_bytes`, it adds none.
  CodeTable(Profile& profile, uint32_t process_id, size_t max_bytes);
  CodeTable(const CodeTable&) = delete;
  CodeTable& operator=(const CodeTable&) = delete;

  // The process has called exec. Until BeginImage, what comes is still of the
  // earlier image.
  void EndImage() { perf_map_.EndImage(); }
  // Keys and addresses mean other code from now on.
  void BeginImage();

  void AddModuleFile(std::string_view bytes);
  void AddPerfMap(std::string_view bytes);
  void AddModule(std::string_view bytes);
  void AddGeneratedCode(std::string_view bytes);
  void AddObject(std::string_view bytes);

  // For a sampler outside the process, which finds the files itself.
  bool Knows(uint64_t key) const { return code_.contains(key); }
  void AddModule(uint64_t key, Mapping mapping, uint64_t bias,
                 ModuleContents contents);
  void AddKernelFunction(uint64_t key, std::string name);
  PerfMap& perf_map() { return perf_map_; }

  // It is said once.
  void Note(const std::string& sentence);

  // For a sampler inside the process. Call it before LocationOf.
  void ReadJitdumpUntil(uint64_t time);

  // Empty if there is no room for it. `time` is 0 unless a jitdump may name it.
  std::optional<uint32_t> LocationOf(const FrameRecord& frame,
                                     uint64_t perf_map_size, uint64_t time = 0);

  // A location that is only a name.
  uint32_t Label(const std::string& name);

  // Call it after the last sample. A JIT may write its names late.
  void ReadLastNames();

  // Gives locations their places, and those in `leaves` their instruction.
  // `profile` is the table's own, or a copy of it as it is now.
  void Name(Profile& profile, const Lookup& lookup,
            const std::vector<uint32_t>& leaves) const;

 private:
  // A file or an image that can name addresses.
  struct Source {
    ModuleContents contents;
    uint32_t mapping;
    // Each with its address as the source numbers it.
    std::vector<std::pair<uint32_t, uint64_t>> locations = {};
  };

  struct Code {
    std::optional<size_t> source = {};
    uint64_t bias = 0;
    // For code that is in no module.
    std::string_view path = {};
    std::string name = {};
    std::string file = {};
  };

  // A location that has no key, and when it was sampled.
  struct Sightings {
    uint32_t location;
    uint64_t first_time;
    uint64_t last_time;
  };

  void NameAwaiting(AddressRange code);
  void OnJitdumpCode(const JitdumpLog::Function& function);
  void NameFromJitdump(const JitdumpLog::Function& function, uint32_t index);
  std::optional<uint32_t> AddLocation(const FrameRecord& frame,
                                      uint64_t perf_map_size);
  bool Afford(size_t bytes);
  uint32_t MappingNamed(std::string_view path);
  Location Describe(const FrameRecord& frame, uint32_t index,
                    uint64_t perf_map_size);
  void NameFromPerfMap(Location& location);
  static void NameFrom(const Source& source, const Lookup& lookup,
                       const std::vector<bool>& is_leaf, Profile& profile);

  Profile& profile_;
  size_t bytes_left_;
  pid_t process_;
  PerfMap perf_map_;
  std::vector<Source> sources_;
  absl::flat_hash_map<uint64_t, Code> code_;
  absl::flat_hash_map<uint64_t, size_t> objects_;
  // By key, for modules whose own record is still to come.
  absl::flat_hash_map<uint64_t, uint64_t> stamps_;
  // By address, key and line of the perf map.
  absl::flat_hash_map<std::tuple<uint64_t, uint64_t, uint64_t>, uint32_t>
      locations_;
  absl::flat_hash_map<std::string, uint32_t> labels_;
  // By address: those that were sampled before the perf map was begun.
  std::map<uint64_t, uint32_t> awaiting_names_;
  JitdumpSearch jitdump_search_;
  std::unique_ptr<JitdumpLog> jitdump_;
  // By address and line of the perf map: those that a record of the jitdump may
  // still turn out to cover. JITs buffer it, so it lags behind the samples.
  std::map<std::pair<uint64_t, uint64_t>, Sightings> unsettled_;
};

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_COLLECT_CODE_TABLE_H_
