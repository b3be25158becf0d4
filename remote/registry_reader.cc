#include "remote/registry_reader.h"

#include <cstddef>

#include "base/sync/range_index.h"
#include "elf/notes.h"
#include "jitreg/registry_note.h"

namespace unspool::remote {

RegistryReader::RegistryReader(MemoryReader memory, const Module& module)
    : memory_(memory) {
  ByteSource bytes(module.mapping, memory);
  const auto image = elf::Image::Open(bytes, module.identity.placement.header);
  if (!image) return;
  const AddressRange place =
      elf::FindLoadedNote(*image, module.bias, jitreg::kRegistryNoteOwner,
                          jitreg::kRegistryNoteType);
  jitreg::RegistryNote note = {};
  if (place.size() < sizeof note || !bytes.Read(place.start, &note)) return;
  presence_ = note.layout == jitreg::kRegistryLayout
                  ? Presence::kReadable
                  : Presence::kOfAnotherRelease;
  indexes_ = place.start + note.distance;
  index_size_ = note.index_size;
}

bool RegistryReader::CopyRecord(uint64_t block) {
  constexpr uint64_t kMaxSize = 256 << 20;
  const std::optional<Block::Header> header = Block::HeaderAt(memory_, block);
  if (!header || header->size > kMaxSize ||
      header->size < sizeof(jitreg::RecordHeader))
    return false;
  // A stamp is never used twice.
  if (block == copied_block_ && copy_[0] == header->stamp) return true;
  copied_block_ = 0;
  copy_.resize((sizeof *header + header->size) / 8);
  if (!memory_.Read(block, copy_.data(), 8 * copy_.size())) return false;
  copy_[0] = header->stamp;
  copy_[1] = header->size;

  const auto* record =
      reinterpret_cast<const uint8_t*>(copy_.data()) + sizeof *header;
  if (record[offsetof(jitreg::RecordHeader, keeps_frame_pointer)] > 1)
    return false;
  copied_block_ = block;
  return true;
}

std::optional<jitreg::FoundRecord> RegistryReader::Find(
    unspool_jit_source source, uint64_t address) {
  if (presence_ != Presence::kReadable) return std::nullopt;
  const auto entry = RangeIndex::FindElsewhere(
      memory_, indexes_ + source * index_size_, address);
  if (!entry || !CopyRecord(entry->block)) return std::nullopt;
  const jitreg::Record record{
      BlockView(reinterpret_cast<const Block*>(copy_.data()))};
  // A running process may have put the block to another use.
  if (record.block().stamp() >= entry->leaf_stamp) return std::nullopt;
  return jitreg::FoundRecord{entry->range, record};
}

}  // namespace unspool::remote
