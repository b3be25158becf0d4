// An address space that is described from outside: by a way to read its memory,
// and by its modules. Not thread-safe.
#ifndef UNSPOOL_REMOTE_REMOTE_SPACE_H_
#define UNSPOOL_REMOTE_REMOTE_SPACE_H_

#include <unspool/unspool.h>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "jitreg/gdb/index.h"
#include "remote/module_image.h"
#include "remote/page_cache.h"
#include "remote/registry_reader.h"
#include "unwind/address_space.h"
#include "unwind/frame.h"
#include "unwind/jit/gdb_descriptors.h"
#include "unwind/runtimes/runtimes.h"

namespace unspool::remote {

// Where a walk starts.
struct RemoteThread {
  WalkFrame first_frame;
  // What is known to be its stack. May be empty.
  AddressRange stack_extent = {};
  // If set, the stack is read through this alone, and only within that extent.
  std::optional<MemoryReader> snapshot = {};
  // Whether to work out a frame pointer that is needed and was not given.
  bool recovers_frame_pointer = false;
};

// For each strategy that had no answer at the end of a walk, why.
using Explanation = std::map<Strategy, const char*>;

class RemoteSpace final : public AddressSpace {
 public:
  // `source` must outlive this. `is_mapped_readable` tells of memory that is
  // readable there though `source` may lack it, and `is_lost_code` is as
  // AddressSpace::IsLostCode. Both may be empty.
  explicit RemoteSpace(MemoryReader source,
                       std::function<bool(uint64_t)> is_mapped_readable = {},
                       std::function<bool(uint64_t)> is_lost_code = {});
  ~RemoteSpace() = default;

  // As unspool_space_add_module. `path` may be empty.
  int AddModule(uint64_t header, const std::string& path);
  bool RemoveModule(uint64_t header);

  // Whether a module has a JIT registry that this release cannot read.
  bool has_unreadable_registry() const;

  // Does now what the first frame in generated code would do, which takes long.
  void PrepareForGeneratedCode();

  // Call it whenever the process may have run. Only modules' code and CFI are
  // taken to stay the same.
  void ForgetMemory();

  // `explanation` may be null.
  unspool_result Capture(const RemoteThread& thread,
                         std::span<unspool_frame> frames, unsigned options,
                         Explanation* explanation = nullptr);

  // The shape that MemoryReader::From needs.
  bool Read(uint64_t address, void* out, size_t size) const;

  bool IsReadable(uint64_t address) override;
  bool IsLostCode(uint64_t address) override {
    return is_lost_code_ && is_lost_code_(address);
  }
  bool FindModule(uint64_t address, Pinned pinned, Module* module) override;
  uint64_t ModulesVersion() override { return modules_version_; }
  void ForEachModule(ModuleVisitor visit, uint64_t newest) override;
  void RememberModule(const Module& module) override;
  int OpenModuleFile(const Module& module, File* file) override;
  bool IsFiberRoot(uint64_t return_address) override;
  std::optional<jitreg::FoundRecord> FindRecord(unspool_jit_source source,
                                                uint64_t address) override;
  void FindGdbJitLists(GdbJitLists* lists) override;
  CachedRule FindCachedRule(uint64_t address, Pinned pinned) override;
  void CacheRule(AddressCache::Ticket ticket, uint64_t address,
                 CachedRule rule) override;
  void Decline(Strategy strategy, const char* reason) override;

 private:
  struct KnownModule {
    bool IsConstant(uint64_t address) const;

    Module module;
    // Null if it has no file.
    std::unique_ptr<ModuleImage> image;
    // Empty until it has been searched for.
    std::optional<uint64_t> gdb_descriptor = {};
  };

  const KnownModule* ModuleAt(uint64_t address) const;
  bool Fetch(uint64_t address, void* out, size_t size) const;
  void LimitStartUpCode(Module& module);

  MemoryReader source_;
  std::function<bool(uint64_t)> is_mapped_readable_;
  std::function<bool(uint64_t)> is_lost_code_;
  // By the end of their mappings.
  std::map<uint64_t, KnownModule> modules_;
  // By the headers of their modules.
  std::map<uint64_t, RegistryReader> registries_;
  mutable PageCache constant_pages_;
  mutable PageCache changing_pages_;
  std::unordered_map<uint64_t, CachedRule> rules_;
  uint64_t modules_version_ = 1;
  Runtimes runtimes_;
  std::unique_ptr<jitreg::GdbIndex> gdb_index_;
  Explanation* explanation_ = nullptr;
};

}  // namespace unspool::remote

#endif  // UNSPOOL_REMOTE_REMOTE_SPACE_H_
