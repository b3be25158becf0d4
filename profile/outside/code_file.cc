#include "profile/outside/code_file.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/cpu.h"
#include "base/environment.h"
#include "base/os/clock.h"
#include "base/os/mapped_file.h"
#include "base/text/short_name.h"
#include "elf/notes.h"
#include "elf/vdso.h"
#include "remote/proc/process_memory.h"

namespace unspool::profile {
namespace {

bool MayBeModule(const std::string& path) {
  return path == elf::kVdsoName ||
         (path.starts_with('/') && !path.starts_with("//anon") &&
          !path.starts_with("/anon_hugepage") && !path.starts_with("/SYSV") &&
          (!path.starts_with("/dev/") || path.starts_with("/dev/shm/")));
}

time_t BootTime() {
  return (Nanoseconds(CLOCK_REALTIME) - Nanoseconds(CLOCK_BOOTTIME)) / kSecond;
}

// An older perf pads an ID with zeros, and keeps only 20 bytes of it.
bool IsRecordedAs(const std::string& id, std::string recorded) {
  constexpr size_t kRecordedSize = 20;
  recorded.resize(kRecordedSize);
  return (id + std::string(kRecordedSize, '\0')).starts_with(recorded);
}

// As much of the file as is loaded, for a library that has been deleted or
// replaced.
std::string CopyFromMemory(pid_t process, uint64_t header) {
  constexpr uint64_t kMaxSize = 1 << 30;
  const remote::ProcessMemory memory = {process};
  ByteSource bytes(kAllAddresses, MemoryReader::From(memory));
  const auto image = elf::Image::Open(bytes, header);
  const auto first = image ? image->SegmentOfHeader() : std::nullopt;
  if (!first) return "";
  std::string copy(sizeof(Elf64_Ehdr), '\0');
  for (uint64_t i = 0; const auto segment = image->Segment(i); ++i) {
    if (segment->p_type != PT_LOAD) continue;
    if (!AddressRange{0, kMaxSize}.Contains(segment->p_offset,
                                            segment->p_filesz))
      return "";
    copy.resize(std::max(copy.size(), segment->p_offset + segment->p_filesz));
    if (!memory.Read(header - first->p_vaddr + segment->p_vaddr,
                     &copy[segment->p_offset], segment->p_filesz))
      return "";
  }
  Elf64_Ehdr without_sections = image->header();
  without_sections.e_shoff = without_sections.e_shnum =
      without_sections.e_shstrndx = 0;
  std::memcpy(copy.data(), &without_sections, sizeof without_sections);
  return copy;
}

}  // namespace

std::string CodeFile::OpenablePath() const {
  return absl::StrCat("/proc/self/fd/", file_.descriptor());
}

bool CodeFile::Open(const std::string& path) {
  constexpr size_t kMaxSegments = 64;
  segments_.clear();
  if (!path.empty() && file_.Open(path.c_str()) != 0) return false;
  ByteSource bytes(file_.extent(), MemoryReader::From(file_));
  const auto image = elf::Image::Open(bytes, 0);
  const auto first = image ? image->SegmentOfHeader() : std::nullopt;
  if (!first || image->header().e_machine != cpu::kElfMachine) return false;
  header_ = first->p_vaddr;
  extent_ = {};
  for (uint64_t i = 0; const auto segment = image->Segment(i); ++i) {
    if (segment->p_type != PT_LOAD || segments_.size() == kMaxSegments)
      continue;
    segments_.push_back(*segment);
    extent_ =
        extent_.Hull(AddressRange::Sized(segment->p_vaddr, segment->p_memsz));
  }
  const AddressRange id = elf::FindBuildIdInFile(*image);
  build_id_.resize(id.size());
  bytes.Read(id.start, build_id_.data(), build_id_.size());
  return true;
}

bool CodeFile::Hold(pid_t process, remote::LoadedModule module) {
  auto held =
      std::make_shared<const remote::ModuleFile>(process, std::move(module));
  const std::optional<symbolize::ModuleSource> source = held->Source();
  if (!source || !Open(source->path)) return false;
  contents_ = std::move(held);
  return true;
}

bool CodeFile::OpenImage(std::string_view image) {
  file_.Adopt(memfd_create("module", MFD_CLOEXEC));
  if (write(file_.descriptor(), image.data(), image.size()) !=
          std::ssize(image) ||
      !Open(""))
    return false;
  if (path_ == elf::kVdsoName) {
    contents_ = symbolize::ModuleSource{
        .path = path_, .build_id = build_id_, .image = std::string(image)};
  } else if (!build_id_.empty()) {
    contents_ = symbolize::ModuleSource{path_, build_id_};
  }
  return true;
}

const Elf64_Phdr* CodeFile::CodeSegmentAt(uint64_t offset) const {
  // Pages may be larger than ours, and a mapping then starts further before its
  // segment.
  for (const uint64_t page_size : {cpu::kMinPageSize, uint64_t{64} << 10}) {
    for (const Elf64_Phdr& segment : segments_) {
      if ((segment.p_flags & PF_X) != 0 &&
          offset >= AlignDown(segment.p_offset, page_size) &&
          offset < segment.p_offset + segment.p_filesz)
        return &segment;
    }
  }
  return nullptr;
}

bool CodeFile::Read(uint64_t address, void* out, size_t size,
                    bool may_be_writable) const {
  for (const Elf64_Phdr& segment : segments_) {
    const AddressRange stored =
        AddressRange::Sized(segment.p_vaddr, segment.p_filesz);
    const AddressRange pages = {AlignDown(stored.start, cpu::kMinPageSize),
                                AlignUp(stored.end, cpu::kMinPageSize)};
    if (stored.empty() || !pages.Contains(address, size) ||
        ((segment.p_flags & PF_W) != 0 && !may_be_writable))
      continue;
    const AddressRange part =
        stored.Intersection(AddressRange::Sized(address, size));
    std::memset(out, 0, size);
    return part.empty() ||
           file_.Read(segment.p_offset + (part.start - stored.start),
                      static_cast<char*>(out) + (part.start - address),
                      part.size());
  }
  return false;
}

std::shared_ptr<const CodeFile> CodeFiles::OfProcess(
    pid_t process, const remote::Mapping& mapping) {
  const std::string path(absl::StripSuffix(mapping.path, " (deleted)"));
  if (!MayBeModule(path)) return nullptr;
  std::shared_ptr<const CodeFile>& known = known_[{path, mapping.inode, ""}];
  // A file may be written anew in its place.
  if (const auto* held =
          known != nullptr
              ? std::get_if<std::shared_ptr<const remote::ModuleFile>>(
                    &known->contents())
              : nullptr;
      known != nullptr && known->is_found() &&
      (held == nullptr || (*held)->Source()))
    return known;
  auto file = std::make_shared<CodeFile>(path);
  struct stat status = {};
  const bool is_found =
      path == elf::kVdsoName
          ? file->OpenImage(elf::VdsoImage())
          : file->Hold(process,
                       {path, "", 0, mapping.addresses.start, mapping}) ||
                (stat(path.c_str(), &status) == 0 &&
                 status.st_ino == mapping.inode &&
                 file->Hold(process, {path, "", StampOf(status)})) ||
                file->OpenImage(CopyFromMemory(
                    process, mapping.addresses.start - mapping.offset));
  // JITs map their code from memory files too.
  const bool is_generated = !is_found && (path.starts_with("/memfd:") ||
                                          status.st_ino == mapping.inode);
  return known = is_generated ? nullptr : std::move(file);
}

std::shared_ptr<const CodeFile> CodeFiles::OfRecording(
    const remote::Mapping& mapping, const std::string& build_id,
    const std::vector<std::string>& folders, time_t recorded_at) {
  const std::string path(absl::StripSuffix(mapping.path, " (deleted)"));
  if (!MayBeModule(path) || (path.starts_with("/memfd:") && build_id.empty()))
    return nullptr;
  std::shared_ptr<const CodeFile>& known =
      known_[{path, mapping.inode, build_id}];
  if (known != nullptr) return known;
  const bool is_vdso = path == elf::kVdsoName;
  std::vector<std::string> candidates = {path};
  if (const std::string hex = absl::BytesToHexString(build_id); !hex.empty()) {
    candidates.push_back(std::string(Variable("HOME")) + "/.debug/.build-id/" +
                         hex.substr(0, 2) + "/" + hex.substr(2) +
                         (is_vdso ? "/vdso" : "/elf"));
    for (const std::string& folder : folders) {
      candidates.push_back(folder + path);
      candidates.push_back((folder + "/").append(BaseName(path)));
    }
  }
  for (const std::string& candidate : candidates) {
    auto file = std::make_shared<CodeFile>(path);
    struct stat status = {};
    // Without its ID, the vDSO is taken to be this kernel's only if the
    // recording is of this boot.
    const bool is_there =
        candidate == elf::kVdsoName
            ? (!build_id.empty() || recorded_at >= BootTime()) &&
                  file->OpenImage(elf::VdsoImage())
            : stat(candidate.c_str(), &status) == 0 &&
                  file->Hold(0, {candidate, "", StampOf(status)});
    if (is_there &&
        (build_id.empty() ? is_vdso || (status.st_ino == mapping.inode &&
                                        status.st_mtime <= recorded_at)
                          : IsRecordedAs(file->build_id(), build_id)))
      return known = std::move(file);
  }
  auto missing = std::make_shared<CodeFile>(path);
  missing->build_id_ = build_id;
  return known = std::move(missing);
}

}  // namespace unspool::profile
