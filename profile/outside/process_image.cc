#include "profile/outside/process_image.h"

#include <cerrno>
#include <string_view>
#include <utility>

#include "remote/proc/process_memory.h"

namespace unspool::profile {
namespace {

using Region = ProcessImage::Region;

constexpr size_t kPageSize = remote::PageCache::kPageSize;

const Region* Holding(const std::map<uint64_t, Region>& by_end,
                      uint64_t address) {
  const auto next = by_end.upper_bound(address);
  return next != by_end.end() && next->second.addresses.Contains(address)
             ? &next->second
             : nullptr;
}

}  // namespace

struct ProcessImage::SharedSpace {
  bool Read(uint64_t address, void* out, size_t size) const {
    return user->Read(address, out, size);
  }

  ProcessImage* user = nullptr;
  // The process and the epoch of the memory that the space has kept.
  std::pair<pid_t, uint64_t> memory = {};
  Modules modules = {};
  remote::RemoteSpace space{
      MemoryReader::From(*this),
      [this](uint64_t address) { return user->RegionAt(address) != nullptr; },
      [this](uint64_t address) { return user->IsLostCode(address); }};
};

ProcessImage ProcessImage::Fork(pid_t child) {
  ProcessImage image(child, is_live_);
  image.program_ = program_;
  image.regions_ = regions_;
  image.modules_ = modules_;
  image.has_generated_code_ = has_generated_code_;
  if (has_generated_code_) return image;
  // An empty one costs nothing, and the first to need it fills it for all.
  if (space_ == nullptr) space_ = std::make_shared<SharedSpace>();
  image.space_ = space_;
  return image;
}

const Region* ProcessImage::RegionAt(uint64_t address) const {
  return Holding(regions_, address);
}

void ProcessImage::AddRegion(Region region) {
  constexpr size_t kMaxRegions = 1 << 18;
  const AddressRange added = region.addresses;
  for (auto next = regions_.upper_bound(added.start);
       next != regions_.end() && next->second.addresses.start < added.end;
       next = regions_.upper_bound(added.start)) {
    Region old = std::move(regions_.extract(next).mapped());
    const AddressRange whole = old.addresses;
    for (const AddressRange rest : {AddressRange{whole.start, added.start},
                                    AddressRange{added.end, whole.end}}) {
      old.addresses = rest;
      if (!rest.empty()) regions_.emplace(rest.end, old);
    }
  }
  if (regions_.size() < kMaxRegions)
    regions_.emplace(added.end, std::move(region));
}

// The kernel does not tell of munmap, so a module stays until other code takes
// its place.
void ProcessImage::Map(const remote::Mapping& mapping,
                       std::shared_ptr<const CodeFile> file) {
  if (mapping.addresses.empty()) return;
  const uint64_t file_start = mapping.addresses.start - mapping.offset;
  const Elf64_Phdr* const segment =
      file != nullptr ? file->CodeSegmentAt(mapping.offset) : nullptr;
  // A JIT may write into a module's data.
  if (file != nullptr && file->is_found() && segment == nullptr) file = nullptr;
  const Region region = {
      mapping.addresses, file,
      file_start +
          (segment != nullptr ? segment->p_offset - segment->p_vaddr : 0),
      file_start};
  if (program_ == nullptr) program_ = file;
  const Region* const around = Holding(modules_, mapping.addresses.start);
  // The program is never unloaded, but may move its text to huge pages.
  if (file == nullptr && around != nullptr && around->file == program_ &&
      RegionAt(mapping.addresses.start) != nullptr)
    return;
  AddRegion(region);
  const bool is_part_of_it =
      around != nullptr &&
      (around->file == program_ ||
       (around->file == file && around->bias == region.bias));
  if (is_part_of_it && file != nullptr) return;

  // V8 maps a part of its own code again, which makes no module.
  const bool is_load =
      segment != nullptr && mapping.offset <= segment->p_offset;
  Region module = region;
  if (is_load)
    module.addresses = AddressRange::Sized(region.bias + file->extent().start,
                                           file->extent().size());
  if (module.addresses.empty()) return;
  bool has_changed =
      is_load || (file == nullptr && !std::exchange(has_generated_code_, true));
  for (auto next = modules_.upper_bound(module.addresses.start);
       !is_part_of_it && next != modules_.end() &&
       next->second.addresses.start < module.addresses.end;
       next = modules_.erase(next))
    has_changed = true;
  if (is_load) modules_.insert_or_assign(module.addresses.end, module);
  is_space_stale_ |= has_changed;
  if (has_changed && space_.use_count() > 1) space_ = nullptr;
}

void ProcessImage::UpdateSpace() {
  const auto header_of = [](const Region& module) {
    return module.bias + module.file->header();
  };
  std::erase_if(space_->modules, [&](const auto& entry) {
    const auto wanted = modules_.find(entry.first);
    const bool is_gone =
        wanted == modules_.end() || wanted->second != entry.second;
    if (is_gone) space_->space.RemoveModule(header_of(entry.second));
    return is_gone;
  });
  for (const auto& [end, module] : modules_) {
    // Without a descriptor to spare, it is still read through us.
    if (space_->modules.emplace(end, module).second &&
        space_->space.AddModule(header_of(module),
                                module.file->OpenablePath()) != 0)
      space_->space.AddModule(header_of(module), "");
  }
}

remote::RemoteSpace& ProcessImage::Space(pid_t thread, uint64_t epoch) {
  if (space_ == nullptr) space_ = std::make_shared<SharedSpace>();
  thread_ = thread;
  space_->user = this;
  if (const std::pair memory(process_, epoch);
      std::exchange(space_->memory, memory) != memory)
    space_->space.ForgetMemory();
  if (std::exchange(is_space_stale_, false)) UpdateSpace();
  return space_->space;
}

bool ProcessImage::IsGenerated(uint64_t address) const {
  return RegionAt(address) != nullptr && Holding(modules_, address) == nullptr;
}

// On failure, errno is ESRCH if what was there has gone.
bool ProcessImage::ReadNow(uint64_t address, void* out, size_t size) {
  for (const pid_t thread : {thread_, process_}) {
    errno = 0;
    if (remote::ProcessMemory{thread}.Read(address, out, size)) {
      // A JIT that gives its code back to the system may leave zeros.
      const std::string_view bytes(static_cast<const char*>(out), size);
      if (size != kPageSize || !IsGenerated(address) ||
          bytes.find_first_not_of('\0') != std::string_view::npos)
        return true;
    }
    is_memory_forbidden_ |= errno == EPERM || errno == ENOSYS;
    if (errno != ESRCH) break;
  }
  if (IsGenerated(address)) errno = ESRCH;
  return false;
}

bool ProcessImage::ReadLive(uint64_t address, void* out, size_t size) {
  constexpr size_t kMaxLastPages = 4096;
  if (ReadNow(address, out, size)) {
    if (has_generated_code_ && size == kPageSize &&
        (last_pages_.size() < kMaxLastPages || last_pages_.contains(address)))
      last_pages_[address].assign(static_cast<const char*>(out), size);
    return true;
  }
  if (errno != ESRCH) return false;
  const auto page = last_pages_.find(address);
  return page != last_pages_.end() &&
         page->second.copy(static_cast<char*>(out), size) == size;
}

// A page as it was last read may be older than the code.
bool ProcessImage::IsLostCode(uint64_t address) {
  char page[kPageSize];
  return IsGenerated(address) &&
         !(is_live_ &&
           ReadNow(AlignDown(address, kPageSize), page, kPageSize)) &&
         !(jitdump_ != nullptr && jitdump_->ReadCode(address - 1, page, 1));
}

// Files come first. By now the process may have other code there.
bool ProcessImage::Read(uint64_t address, void* out, size_t size) {
  const Region* in_file = Holding(modules_, address);
  if (in_file == nullptr) in_file = RegionAt(address);
  const auto read_file = [&](bool may_be_writable) {
    return in_file != nullptr && in_file->file != nullptr &&
           in_file->file->Read(address - in_file->bias, out, size,
                               may_be_writable);
  };
  return read_file(false) || (is_live_ && ReadLive(address, out, size)) ||
         (jitdump_ != nullptr && jitdump_->ReadCode(address, out, size)) ||
         read_file(true);
}

}  // namespace unspool::profile
