#include "remote/module_image.h"

#include <unspool/unspool.h>

#include <algorithm>
#include <cstring>

#include "base/cpu.h"
#include "elf/notes.h"

namespace unspool::remote {

int ModuleImage::Open(const char* path, uint64_t header) {
  if (const int error = file_.Open(path)) return error;
  file_size_ = file_.extent().size();
  ByteSource bytes({0, file_size_}, MemoryReader::From(file_));
  const auto image = elf::Image::Open(bytes, 0);
  const auto first = image ? image->SegmentOfHeader() : std::nullopt;
  if (!first || image->header().e_machine != cpu::kElfMachine) return ENOEXEC;
  for (uint64_t i = 0; const auto segment = image->Segment(i); ++i) {
    if (segment->p_type != PT_LOAD || segment->p_filesz == 0 ||
        ((segment->p_flags & PF_W) != 0 && segment->p_offset != 0))
      continue;
    const uint64_t start = header - first->p_vaddr + segment->p_vaddr;
    const uint64_t lead = start % cpu::kMinPageSize;
    segments_.push_back(
        {AddressRange::Sized(start - lead, AlignUp(lead + segment->p_filesz,
                                                   cpu::kMinPageSize)),
         segment->p_offset - lead});
  }
  return 0;
}

bool ModuleImage::Read(uint64_t address, void* out, size_t size) const {
  const auto segment =
      std::ranges::find_if(segments_, [&](const Segment& each) {
        return each.addresses.Contains(address, size);
      });
  if (segment == segments_.end()) return false;
  const uint64_t offset =
      segment->offset + (address - segment->addresses.start);
  if (offset >= file_size_) return false;
  // The kernel fills the last page of a file with zeros.
  const size_t stored = std::min(size, file_size_ - offset);
  std::memset(static_cast<char*>(out) + stored, 0, size - stored);
  return file_.Read(offset, out, stored);
}

bool ModuleImage::IsFileOf(const Module& loaded, MemoryReader memory) const {
  ByteSource stored({0, file_size_}, MemoryReader::From(file_));
  if (const std::string id = BuildIdOf(loaded, memory); !id.empty()) {
    const auto image = elf::Image::Open(stored, 0);
    return image && elf::FileHasBuildId(*image, id);
  }
  std::string in_file(std::min(file_size_, cpu::kMinPageSize), '\0');
  std::string in_memory = in_file;
  return file_.Read(0, in_file.data(), in_file.size()) &&
         memory.Read(loaded.identity.placement.header, in_memory.data(),
                     in_memory.size()) &&
         in_file == in_memory;
}

std::string BuildIdOf(const Module& module, MemoryReader memory) {
  std::string id(
      std::min<size_t>(module.build_id_size, UNSPOOL_MAX_BUILD_ID_SIZE), '\0');
  return memory.Read(module.identity.build_id_address, id.data(), id.size())
             ? id
             : "";
}

}  // namespace unspool::remote
