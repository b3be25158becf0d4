#include "jitreg/registry/registry.h"

#include <algorithm>
#include <iterator>
#include <new>

#include "base/sync/range_index.h"
#include "jitreg/registry/handle_table.h"
#include "jitreg/registry_note.h"

namespace unspool::jitreg {

[[gnu::used]] constinit RangeIndex indexes[std::size(kSources)] asm(
    "unspool.jit_indexes");

// A RegistryNote. Unlike a symbol, it survives stripping and static linking.
static_assert(kRegistryNoteOwner == "unspool" && kRegistryNoteType == 1 &&
              kRegistryLayout == 1 && sizeof(RangeIndex) == 536);
asm(R"(
  .pushsection .note.unspool, "a", %note
  .p2align 2
  .long 8, 16, 1
  .asciz "unspool"
  .quad unspool.jit_indexes - .
  .long 536, 1
  .popsection)");

namespace {

Listener listener = nullptr;

// Never destroyed: a JIT may unregister its code while the process exits.
HandleTable& Handles(const WriterLock&) {
  alignas(HandleTable) static uint8_t storage[sizeof(HandleTable)];
  static HandleTable* table = nullptr;
  if (table == nullptr) table = new (storage) HandleTable;
  return *table;
}

// One change to one source, under the writer lock.
class Change {
 public:
  explicit Change(unspool_jit_source source)
      : source_(source), index_(indexes[source]), handles_(Handles(lock_)) {}

  const WriterLock& lock() const { return lock_; }
  HandleTable& handles() { return handles_; }

  // Makes `block` the record of `handle`, in place of any other. Takes
  // ownership, and changes nothing on failure. If there is an old record, the
  // new one must have a single range.
  unspool_jit_status Publish(unspool_jit_handle handle, Block* block) {
    if (block == nullptr) return UNSPOOL_JIT_OUT_OF_MEMORY;
    Block* const old = handles_[handle].record;
    const Record record{BlockView(block)};
    unspool_jit_status status = MakeRoom(record, old);
    for (size_t i = 0; status == UNSPOOL_JIT_OK && i < record.range_count();
         ++i) {
      if (!index_.Insert(lock_, {record.range(i), block})) {
        status = UNSPOOL_JIT_OUT_OF_MEMORY;
      }
    }
    if (status != UNSPOOL_JIT_OK) {
      Withdraw(block);
      return status;
    }

    handles_[handle].record = block;
    if (old != nullptr) Withdraw(old);
    // Rules may have been cached for a module or another source there.
    ForgetRules(record);
    if (source_ == UNSPOOL_JIT_SOURCE_REGISTERED && listener != nullptr) {
      listener(lock_, record);
    }
    return UNSPOOL_JIT_OK;
  }

  void Remove(unspool_jit_handle handle) {
    Withdraw(handles_[handle].record);
    handles_.Release(handle);
  }

 private:
  unspool_jit_status MakeRoom(const Record& record, const Block* replaced) {
    for (size_t i = 0; i < record.range_count(); ++i) {
      AddressRange unchecked = record.range(i);
      while (const auto other = index_.LastOverlap(lock_, unchecked)) {
        unchecked.end = other->range.start;
        if (other->value == replaced) continue;
        if (AnnouncesRemoval(source_)) return UNSPOOL_JIT_OVERLAP;
        Remove(Record(BlockView(other->value)).header().handle);
      }
    }
    return UNSPOOL_JIT_OK;
  }

  // Takes what the index has of the block out of it, and frees the block.
  void Withdraw(Block* block) {
    const Record record{BlockView(block)};

    for (size_t i = 0; i < record.range_count(); ++i) {
      index_.Remove(lock_, record.range(i).start, block);
    }
    ForgetRules(record);
    Block::Destroy(lock_, block);
  }

  void ForgetRules(const Record& record) {
    if (!AnnouncesRemoval(source_)) return;
    for (size_t i = 0; i < record.range_count(); ++i)
      ForgetCachedRules(record.range(i));
  }

  WriterLock lock_;
  unspool_jit_source source_;
  RangeIndex& index_;
  HandleTable& handles_;
};

}  // namespace

std::optional<FoundRecord> FindRecord(unspool_jit_source source,
                                      uint64_t address) {
  RangeIndex::Found found;
  if (indexes[source].empty() ||
      indexes[source].Find(address, &found) != RangeIndex::Answer::kFound) {
    return std::nullopt;
  }
  return FoundRecord{found.range, Record(found.value)};
}

bool MayHaveRuleAt(uint64_t address) {
  return std::ranges::any_of(kSources, [&](unspool_jit_source source) {
    return GivesRules(source) && !indexes[source].empty() &&
           FindRecord(source, address);
  });
}

unspool_jit_status Register(unspool_jit_source source, RecordBuilder& builder,
                            unspool_jit_handle* handle) {
  if (const unspool_jit_status status = builder.Finish()) return status;
  Change change(source);
  if (change.lock().is_abandoned()) return UNSPOOL_JIT_OUT_OF_MEMORY;
  const unspool_jit_handle issued = change.handles().Issue(source);
  if (issued == 0) return UNSPOOL_JIT_OUT_OF_MEMORY;
  const unspool_jit_status status =
      change.Publish(issued, builder.Create(change.lock(), issued));
  if (status == UNSPOOL_JIT_OK) {
    *handle = issued;
  } else {
    change.handles().Release(issued);
  }
  return status;
}

unspool_jit_status Replace(unspool_jit_source source, unspool_jit_handle handle,
                           RecordBuilder& builder) {
  if (const unspool_jit_status status = builder.Finish()) return status;
  Change change(source);
  if (change.lock().is_abandoned()) return UNSPOOL_JIT_OUT_OF_MEMORY;
  if (change.handles().Find(source, handle) == nullptr) {
    return UNSPOOL_JIT_STALE_HANDLE;
  }
  return change.Publish(handle, builder.Create(change.lock(), handle));
}

unspool_jit_status Move(unspool_jit_source source, unspool_jit_handle handle,
                        uint64_t new_start) {
  Change change(source);
  if (change.lock().is_abandoned()) return UNSPOOL_JIT_OUT_OF_MEMORY;
  const HandleTable::Slot* slot = change.handles().Find(source, handle);
  if (slot == nullptr) return UNSPOOL_JIT_STALE_HANDLE;
  const Record record{BlockView(slot->record)};
  if (record.range_count() != 1) return UNSPOOL_JIT_NOT_MOVABLE;
  if (AddressRange::Sized(new_start, record.range(0).size()).empty()) {
    return UNSPOOL_JIT_INVALID_ARGUMENT;
  }

  RecordHeader header = record.header();
  header.start += new_start - record.range(0).start;
  const auto parts =
      slot->record->contents(change.lock()).subspan(sizeof header);
  return change.Publish(handle,
                        Block::Create(change.lock(), {BytesOf(header), parts}));
}

unspool_jit_status Unregister(unspool_jit_source source,
                              unspool_jit_handle handle) {
  Change change(source);
  if (change.lock().is_abandoned()) return UNSPOOL_JIT_OUT_OF_MEMORY;
  if (change.handles().Find(source, handle) == nullptr) {
    return UNSPOOL_JIT_STALE_HANDLE;
  }
  change.Remove(handle);
  return UNSPOOL_JIT_OK;
}

void SetListener(const WriterLock& lock, Listener new_listener) {
  listener = new_listener;
  if (listener == nullptr) return;
  for (const HandleTable::Slot& slot : Handles(lock).slots()) {
    if (slot.record != nullptr &&
        slot.source == UNSPOOL_JIT_SOURCE_REGISTERED) {
      listener(lock, Record(BlockView(slot.record)));
    }
  }
}

}  // namespace unspool::jitreg
