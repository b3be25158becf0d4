#include "jitreg/gdb/index.h"

#include <algorithm>
#include <bit>

#include "base/hash.h"

namespace unspool::jitreg {
namespace {

constexpr auto kRelaxed = std::memory_order_relaxed;

// Calls visit(AddressRange) for the object's code, with sections that only
// padding keeps apart taken together. Visits an empty range if there is none.
template <typename Visitor>
void ForEachStretch(const elf::Image& object, Visitor visit) {
  constexpr uint64_t kMaxPadding = 64;
  AddressRange stretch;
  ForEachCodeRange(object, [&](AddressRange code, AddressRange) {
    if (!stretch.empty() && code.start - stretch.end > kMaxPadding) {
      visit(stretch);
      stretch = {};
    }
    stretch = stretch.Hull(code);
  });
  visit(stretch);
}

}  // namespace

// One attempt, on the notes as they were when it began.
class GdbIndex::Search {
 public:
  Search(GdbIndex* index, const ObjectMemory& objects, uint64_t address,
         bool trusts_notes)
      : index_(index),
        memory_(objects.unbuffered()),
        objects_(objects),
        address_(address),
        // Pairs with the stores in ReadLists.
        state_(index != nullptr ? index->state_.load() : State()),
        known_(trusts_notes ? state_.note_count : 0) {}

  const std::optional<GdbJitObject>& found() const { return found_; }
  bool needs_new_notes() const { return needs_new_notes_ && known_ != 0; }
  uint32_t known() const { return known_; }

  // Returns false if the notes were thrown away meanwhile.
  bool FollowNotes() {
    constexpr int kMaxStaleNotes = 64;
    int stale = 0;
    for (uint32_t i = known_; i-- > 0 && !found_;) {
      const Note& note = index_->notes_[i];
      if (address_ - note.start.load(kRelaxed) >= note.size.load(kRelaxed)) {
        continue;
      }
      if (++stale > kMaxStaleNotes) {
        needs_new_notes_ = true;
        break;
      }
      const uint64_t descriptor = note.descriptor.load(kRelaxed);
      const uint64_t address = note.entry.load(kRelaxed);
      if (const auto entry = ReadListedEntry(memory_, descriptor, address)) {
        ReadObject(*entry, [&](const elf::Image& object) {
          Examine(descriptor, address, object);
        });
      }
    }
    // Pairs with the fence in ThrowNotesAway.
    std::atomic_thread_fence(std::memory_order_acquire);
    return known_ == 0 || index_->state_.load().generation == state_.generation;
  }

  // Reads the entries that are newer than the notes. Returns false if a
  // concurrent change broke the traversal of a list.
  bool ReadLists(std::span<const uint64_t> descriptors) {
    is_writer_ = index_ != nullptr && !index_->has_writer_.exchange(true);
    if (is_writer_ && index_->state_.load() != state_) StopWriting();
    if (is_writer_ && known_ == 0) ThrowNotesAway();
    written_ = known_;

    bool is_whole = true;
    for (const uint64_t descriptor : descriptors) {
      is_whole &= ReadList(descriptor);
    }
    if (is_writer_ && is_whole && !needs_new_notes() && written_ != known_) {
      PutNewestNoteLast();
      index_->state_.store({state_.generation, written_});
    }
    StopWriting();
    return is_whole;
  }

 private:
  void StopWriting() {
    if (is_writer_) index_->has_writer_.store(false);
    is_writer_ = false;
  }

  void PutNewestNoteLast() {
    const auto swap = [](auto& a, auto& b) {
      a.store(b.exchange(a.load(kRelaxed), kRelaxed), kRelaxed);
    };
    for (uint32_t low = known_, high = written_ - 1; low < high;
         ++low, --high) {
      Note& a = index_->notes_[low];
      Note& b = index_->notes_[high];
      swap(a.start, b.start);
      swap(a.size, b.size);
      swap(a.fingerprint, b.fingerprint);
      swap(a.descriptor, b.descriptor);
      swap(a.entry, b.entry);
    }
  }

  void ThrowNotesAway() {
    if (state_.note_count == 0) return;
    state_ = {state_.generation + 1, 0};
    index_->state_.store(state_);
    index_->misses_.store(0, kRelaxed);
    std::atomic_thread_fence(std::memory_order_release);
  }

  template <typename Reader>
  void ReadObject(const GdbEntry& entry, Reader read) const {
    // What was fetched before the entry was read may be of an older object.
    objects_.Forget();
    ReadObjectAt(objects_.reader(), entry.bytes(), read);
  }

  // Returns the hull of the object's code.
  AddressRange Examine(uint64_t descriptor, uint64_t entry,
                       const elf::Image& object) {
    AddressRange hull;
    ForEachCodeRange(object, [&](AddressRange code, AddressRange contents) {
      hull = hull.Hull(code);
      if (!found_ && code.Contains(address_)) {
        found_ = {descriptor, entry, object.bytes().range(), code,
                  contents.size() == code.size() ? contents.start : 0};
      }
    });
    return hull;
  }

  bool IsNoted(uint64_t entry, std::optional<uint32_t> fingerprint,
               uint32_t note_count) const {
    for (uint32_t i = note_count; i-- > 0;) {
      const Note& note = index_->notes_[i];
      if (note.entry.load(kRelaxed) == entry &&
          (!fingerprint || note.fingerprint.load(kRelaxed) == fingerprint)) {
        return true;
      }
    }
    return false;
  }

  void Write(uint64_t descriptor, uint64_t entry, uint32_t fingerprint,
             AddressRange code) {
    if (!is_writer_) return;
    if (written_ == kMaxNotes) {
      needs_new_notes_ = true;
      return;
    }
    Note& note = index_->notes_[written_++];
    note.start.store(code.start, kRelaxed);
    note.size.store(std::min<uint64_t>(code.size(), UINT32_MAX), kRelaxed);
    note.fingerprint.store(fingerprint, kRelaxed);
    note.descriptor.store(descriptor, kRelaxed);
    note.entry.store(entry, kRelaxed);
  }

  // Returns whether the entry had been noted before.
  bool ReadEntry(uint64_t descriptor, uint64_t address, const GdbEntry& entry) {
    std::optional<bool> was_noted;
    uint32_t fingerprint = 0;
    const auto recognise = [&](AddressRange code) {
      fingerprint = HashWords(
          {entry.next, entry.object, entry.object_size, code.start, code.end});
      was_noted = IsNoted(address, fingerprint, known_);
      return *was_noted;
    };
    const auto write = [&](AddressRange code) {
      Write(descriptor, address, fingerprint, code);
    };
    ReadObject(entry, [&](const elf::Image& object) {
      if (!recognise(Examine(descriptor, address, object))) {
        ForEachStretch(object, write);
      }
    });
    if (!was_noted.has_value() && !recognise({})) write({});
    return was_noted.value_or(false);
  }

  // Returns false if a concurrent change broke the traversal.
  bool ReadList(uint64_t descriptor) {
    // An allocator readily gives one new entry all the addresses of an old one.
    constexpr int kNotedEntriesToStopAt = 2;
    // Beyond this, recognising entries costs more than starting afresh.
    constexpr uint32_t kMaxNewEntries = 1024;
    const auto head = GdbDescriptor::At(memory_, descriptor);
    if (!head) return true;

    uint64_t last = 0;
    uint64_t next = head->first_entry;
    // Brent's way of finding a cycle.
    uint64_t milestone = 0;
    int noted_in_a_row = 0;
    for (uint32_t count = 1; count <= kMaxEntries; ++count) {
      GdbEntry entry;
      if (next == 0 || next == milestone || !memory_.Read(next, &entry)) break;
      if (std::has_single_bit(count)) milestone = next;
      noted_in_a_row =
          ReadEntry(descriptor, next, entry) ? noted_in_a_row + 1 : 0;
      last = next;
      next = entry.next;
      if (found_ && !is_writer_) return true;
      if (noted_in_a_row == kNotedEntriesToStopAt) break;
      if (is_writer_ && known_ != 0 && count > kMaxNewEntries) {
        needs_new_notes_ = true;
        break;
      }
    }

    // The interface also allows an entry to be added further back.
    if (is_writer_ && head->last_action == GdbDescriptor::kRegistered &&
        head->last_changed_entry != 0 &&
        !IsNoted(head->last_changed_entry, std::nullopt, written_)) {
      needs_new_notes_ = true;
    }
    if (last == 0) return true;
    const auto entry = ReadListedEntry(memory_, descriptor, last);
    return entry && entry->next == next;
  }

  GdbIndex* index_;
  MemoryReader memory_;
  const ObjectMemory& objects_;
  uint64_t address_;
  State state_;
  // How many notes can be relied on, and how many there are with the new ones.
  uint32_t known_;
  uint32_t written_ = 0;
  bool is_writer_ = false;
  bool needs_new_notes_ = false;
  std::optional<GdbJitObject> found_;
};

std::optional<GdbJitObject> GdbIndex::Find(
    GdbIndex* index, const ObjectMemory& objects,
    std::span<const uint64_t> descriptors, uint64_t address) {
  constexpr int kMaxAttempts = 3;
  if (descriptors.empty()) return std::nullopt;
  bool trusts_notes = true;
  for (int attempt = 0; attempt < kMaxAttempts; ++attempt) {
    Search search(index, objects, address, trusts_notes);
    const bool is_whole = search.ReadLists(descriptors);
    if (!search.found() && !search.FollowNotes()) continue;
    // Stopping at entries that have notes can miss new ones, so now and then
    // every entry is read again.
    // Spread over the misses, that costs each of them one entry.
    const bool is_due = !search.found() && search.known() != 0 &&
                        index->misses_.fetch_add(1, kRelaxed) > search.known();
    trusts_notes = !is_due && !search.needs_new_notes();
    if (trusts_notes && (is_whole || search.found())) return search.found();
  }
  return std::nullopt;
}

}  // namespace unspool::jitreg
