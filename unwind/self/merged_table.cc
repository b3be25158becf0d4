#include "unwind/self/merged_table.h"

#include "base/sync/block.h"
#include "base/sync/range_index.h"
#include "base/sync/writer_lock.h"
#include "cfi/table.h"

namespace unspool {
namespace {

// A module's block holds this, then its .eh_frame table, then its .debug_frame
// table.
struct BlockHeader {
  Module module;
  uint64_t debug_frame_table_offset;
};

// Keyed by each module's range of code.
constinit RangeIndex tables;

bool IsStillLoaded(const Module& module, uint64_t address, Pinned pinned) {
  return module.permanent || IsLoadedAt(module.identity, address, pinned);
}

void Drop(const WriterLock& lock, const RangeIndex::Entry& entry) {
  tables.Remove(lock, entry.range.start, entry.value);
  Block::Destroy(lock, entry.value);
}

}  // namespace

std::optional<cfi::CompactRule> LookUpMergedTable(uint64_t address,
                                                  Pinned pinned,
                                                  Module* module) {
  RangeIndex::Found found;
  if (tables.Find(address, &found) != RangeIndex::Answer::kFound) {
    return std::nullopt;
  }
  const BlockView& block = found.value;
  cfi::CompactRule rule = cfi::LookUpRule(block, sizeof(BlockHeader), address);
  if (rule == cfi::CompactRule::None()) {
    rule = cfi::LookUpRule(
        block,
        block.Load<uint64_t>(offsetof(BlockHeader, debug_frame_table_offset)),
        address);
  }
  block.LoadStruct(offsetof(BlockHeader, module), module);
  if (!block.intact() || !IsStillLoaded(*module, address, pinned)) {
    return std::nullopt;
  }
  return rule;
}

cfi::CompactRule LookUpTableRule(uint64_t address) {
  RangeIndex::Found found;
  if (tables.Find(address, &found) != RangeIndex::Answer::kFound)
    return cfi::CompactRule::None();
  const BlockView& block = found.value;
  const cfi::CompactRule rule =
      cfi::LookUpRule(block, sizeof(BlockHeader), address);
  const bool is_permanent =
      block.Load<uint8_t>(offsetof(BlockHeader, module.permanent)) != 0;
  ModuleIdentity identity;
  if (!is_permanent)
    block.LoadStruct(offsetof(BlockHeader, module.identity), &identity);
  return block.intact() && (is_permanent || IsLoadedAt(identity, address,
                                                       PinningOfLiveFrames()))
             ? rule
             : cfi::CompactRule::None();
}

bool AddToMergedTable(const Module& module,
                      std::span<const uint8_t> eh_frame_table,
                      std::span<const uint8_t> debug_frame_table) {
  const BlockHeader header = {
      module, sizeof(BlockHeader) + AlignUp(eh_frame_table.size(), 8)};
  const WriterLock lock;
  if (lock.is_abandoned()) return false;
  while (const auto stale = tables.LastOverlap(lock, module.code)) {
    Drop(lock, *stale);
  }
  Block* const block =
      Block::Create(lock, {BytesOf(header), eh_frame_table, debug_frame_table});
  if (block == nullptr) return false;
  if (tables.Insert(lock, {module.code, block})) return true;
  Block::Destroy(lock, block);
  return false;
}

void PruneMergedTable() {
  const WriterLock lock;
  if (lock.is_abandoned()) return;
  AddressRange unchecked = kAllAddresses;
  while (const auto entry = tables.LastOverlap(lock, unchecked)) {
    Module module;
    BlockView(entry->value).LoadStruct(offsetof(BlockHeader, module), &module);
    if (!IsStillLoaded(module, entry->range.start, Pinned::kNo))
      Drop(lock, *entry);
    unchecked.end = entry->range.start;
  }
}

}  // namespace unspool
