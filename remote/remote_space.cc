#include "remote/remote_space.h"

#include <fcntl.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <utility>

#include "remote/frame_pointer_recovery.h"
#include "unwind/calls.h"
#include "unwind/modules/describe.h"
#include "unwind/modules/exports.h"
#include "unwind/walker.h"

namespace unspool::remote {

RemoteSpace::RemoteSpace(MemoryReader source,
                         std::function<bool(uint64_t)> is_mapped_readable,
                         std::function<bool(uint64_t)> is_lost_code)
    : AddressSpace(MemoryReader::From(*this), &runtimes_),
      source_(source),
      is_mapped_readable_(std::move(is_mapped_readable)),
      is_lost_code_(std::move(is_lost_code)) {}

int RemoteSpace::AddModule(uint64_t header, const std::string& path) {
  KnownModule added;
  Module& module = added.module;
  const bool is_in_memory = DescribeModule({header}, source_, source_, &module);
  if (!path.empty()) {
    added.image = std::make_unique<ModuleImage>();
    if (const int error = added.image->Open(path.c_str(), header)) return error;
    if (is_in_memory && !added.image->IsFileOf(module, source_)) return ESTALE;
    // `source` may have the headers alone.
    const MemoryReader file = MemoryReader::From(*added.image);
    if (!DescribeModule({header}, file, file, &module)) return ENOEXEC;
  } else if (!is_in_memory) {
    return ENOEXEC;
  }
  if (module.mapping.empty()) return ENOEXEC;
  if (const auto next = modules_.upper_bound(module.mapping.start);
      next != modules_.end() &&
      next->second.module.mapping.start < module.mapping.end)
    return EEXIST;

  module.permanent = true;
  const uint64_t end = module.mapping.end;
  Module& kept = modules_.emplace(end, std::move(added)).first->second.module;
  // A page that could not be had before may now come from the file.
  ForgetMemory();
  LimitStartUpCode(kept);
  if (const RegistryReader registry(memory(), kept);
      registry.presence() != RegistryReader::Presence::kAbsent)
    registries_.emplace(header, registry);
  ++modules_version_;
  return 0;
}

// The entry points of the loader and of musl's and Go's programs have no CFI.
// That of a library means nothing.
void RemoteSpace::LimitStartUpCode(Module& module) {
  constexpr uint64_t kProgramEntrySize = 32;
  const uint64_t header = module.identity.placement.header;
  ByteSource bytes(module.mapping, memory());
  const auto image = elf::Image::Open(bytes, header);
  if (image &&
      (image->header().e_type == ET_EXEC || image->FindSegment(PT_INTERP))) {
    module.start_up_code.end = module.start_up_code.start + kProgramEntrySize;
  } else if (!module.code.Contains(module.start_up_code.start) ||
             FindExport(*this, header, "_dl_debug_state").start == 0) {
    module.start_up_code = {};
  }
}

bool RemoteSpace::RemoveModule(uint64_t header) {
  const KnownModule* known = ModuleAt(header);
  if (known == nullptr || known->module.identity.placement.header != header)
    return false;
  modules_.erase(known->module.mapping.end);
  registries_.erase(header);
  constant_pages_.Clear();
  rules_.clear();
  ForgetMemory();
  // It may have been a runtime's.
  std::construct_at(&runtimes_);
  ++modules_version_;
  return true;
}

bool RemoteSpace::has_unreadable_registry() const {
  return std::ranges::any_of(registries_, [](const auto& entry) {
    return entry.second.presence() ==
           RegistryReader::Presence::kOfAnotherRelease;
  });
}

void RemoteSpace::PrepareForGeneratedCode() {
  FindRuntimes(*this);
  GdbJitLists lists;
  FindGdbJitLists(&lists);
}

void RemoteSpace::ForgetMemory() { changing_pages_.Clear(); }

unspool_result RemoteSpace::Capture(const RemoteThread& thread,
                                    std::span<unspool_frame> frames,
                                    unsigned options,
                                    Explanation* explanation) {
  return WalkTrackingEnough([&](Tracking tracking) {
    CursorState state(tracking, Pinned::kNo, options);
    state.frame = thread.first_frame;
    StackMemory stack(thread.snapshot.value_or(memory()),
                      thread.snapshot ? thread.stack_extent : kAllAddresses,
                      &thread.stack_extent);
    TraceWriter<unspool_frame> writer = {frames.data(),
                                         frames.data() + frames.size(), 0};
    explanation_ = explanation;
    // What the last step wanted from beyond the snapshot, or 0.
    uint64_t missed = 0;
    uint64_t failed_before = 0;
    const auto note_miss = [&] {
      missed = thread.snapshot && stack.failed_address() != failed_before
                   ? stack.failed_address()
                   : 0;
      failed_before = stack.failed_address();
    };
    bool is_recovered = false;
    bool is_spliced = false;
    Stop stop = Walk(*this, stack, state, writer, [&] {
      note_miss();
      // The better ways have failed only for want of memory.
      is_spliced = missed >= thread.stack_extent.end && missed != 0 &&
                   state.frame.method == UNSPOOL_METHOD_GUESS;
      if (std::exchange(is_recovered, false))
        state.frame.method = UNSPOOL_METHOD_GUESS;
      if (thread.recovers_frame_pointer)
        is_recovered = RecoverFramePointer(*this, stack, state.frame);
      // Only the last frame's is wanted.
      if (explanation != nullptr) explanation->clear();
      return is_spliced;
    });
    if (!is_spliced) note_miss();
    if (is_spliced || (missed != 0 && stop.end == UNSPOOL_END_NO_RULE))
      stop = {UNSPOOL_END_UNREADABLE_MEMORY, missed};
    explanation_ = nullptr;
    return unspool_result{static_cast<int>(writer.next - frames.data()),
                          stop.end, stop.address};
  });
}

bool RemoteSpace::KnownModule::IsConstant(uint64_t address) const {
  const bool is_cfi = module.eh_frame_hdr.Contains(address) ||
                      module.eh_frame_bytes.Contains(address);
  return image != nullptr && (is_cfi || module.code.Contains(address));
}

const RemoteSpace::KnownModule* RemoteSpace::ModuleAt(uint64_t address) const {
  const auto next = modules_.upper_bound(address);
  return next != modules_.end() && next->second.module.mapping.Contains(address)
             ? &next->second
             : nullptr;
}

bool RemoteSpace::Fetch(uint64_t address, void* out, size_t size) const {
  if (source_.Read(address, out, size)) return true;
  const KnownModule* known = ModuleAt(address);
  return known != nullptr && known->image != nullptr &&
         known->image->Read(address, out, size);
}

bool RemoteSpace::Read(uint64_t address, void* out, size_t size) const {
  if (address + size < address) return false;
  for (size_t done = 0; done < size;) {
    const uint64_t offset = (address + done) % PageCache::kPageSize;
    const uint64_t start = address + done - offset;
    const size_t count = std::min(size - done, PageCache::kPageSize - offset);
    const KnownModule* known = ModuleAt(start);
    PageCache& cache = known != nullptr && known->IsConstant(start)
                           ? constant_pages_
                           : changing_pages_;
    const PageCache::Page* page =
        cache.Get(start, [&](uint64_t at, PageCache::Page& bytes) {
          return Fetch(at, bytes.data(), bytes.size());
        });
    char* const piece = static_cast<char*>(out) + done;
    if (page != nullptr) {
      std::memcpy(piece, page->data() + offset, count);
    } else if (!Fetch(address + done, piece, count)) {
      // Not even that part of the page is there.
      return false;
    }
    done += count;
  }
  return true;
}

bool RemoteSpace::IsReadable(uint64_t address) {
  return (is_mapped_readable_ && is_mapped_readable_(address)) ||
         AddressSpace::IsReadable(address);
}

bool RemoteSpace::FindModule(uint64_t address, Pinned /*pinned*/,
                             Module* module) {
  const KnownModule* known = ModuleAt(address);
  if (known != nullptr) *module = known->module;
  return known != nullptr;
}

void RemoteSpace::ForEachModule(ModuleVisitor visit, uint64_t /*newest*/) {
  for (const auto& [end, known] : modules_)
    visit(*this, known.module.mapping.start);
}

void RemoteSpace::RememberModule(const Module& module) {
  modules_.at(module.mapping.end).module = module;
}

int RemoteSpace::OpenModuleFile(const Module& module, File* file) {
  const ModuleImage* image = modules_.at(module.mapping.end).image.get();
  if (image == nullptr) return ENOENT;
  file->Adopt(fcntl(image->file().descriptor(), F_DUPFD_CLOEXEC, 0));
  return file->descriptor() >= 0 ? 0 : errno;
}

bool RemoteSpace::IsFiberRoot(uint64_t return_address) {
  if (ModuleAt(return_address) == nullptr) return false;
  ByteSource code(kAllAddresses, memory());
  return cpu::IsContextExit(code, return_address);
}

std::optional<jitreg::FoundRecord> RemoteSpace::FindRecord(
    unspool_jit_source source, uint64_t address) {
  for (auto& [header, registry] : registries_) {
    if (auto found = registry.Find(source, address)) return found;
  }
  return std::nullopt;
}

void RemoteSpace::FindGdbJitLists(GdbJitLists* lists) {
  GdbDescriptors& found = lists->descriptors;
  for (auto& [end, known] : modules_) {
    if (!known.gdb_descriptor)
      known.gdb_descriptor = FindGdbDescriptor(*this, known.module);
    if (known.gdb_descriptor.value_or(0) != 0 &&
        found.count < GdbDescriptors::kMaxCount)
      found.stored[found.count++] = known.gdb_descriptor.value_or(0);
  }
  if (found.count != 0 && gdb_index_ == nullptr)
    gdb_index_ = std::make_unique<jitreg::GdbIndex>();
  lists->index = gdb_index_.get();
}

CachedRule RemoteSpace::FindCachedRule(uint64_t address, Pinned /*pinned*/) {
  const auto found = rules_.find(address);
  return found != rules_.end() ? found->second : CachedRule(0);
}

// Nothing tells when generated code changes.
void RemoteSpace::CacheRule(AddressCache::Ticket /*ticket*/, uint64_t address,
                            CachedRule rule) {
  constexpr size_t kMaxRules = 1 << 20;
  if (rules_.size() == kMaxRules) rules_.clear();
  if (const KnownModule* known = ModuleAt(address);
      known != nullptr && known->module.code.Contains(address))
    rules_.insert_or_assign(address, rule);
}

void RemoteSpace::Decline(Strategy strategy, const char* reason) {
  if (explanation_ != nullptr) explanation_->emplace(strategy, reason);
}

}  // namespace unspool::remote
