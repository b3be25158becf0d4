// A JIT's side of the GDB interface.
#ifndef UNSPOOL_TESTS_JITREG_OBJECT_GDB_LIST_H_
#define UNSPOOL_TESTS_JITREG_OBJECT_GDB_LIST_H_

#include <atomic>
#include <cstdint>
#include <string_view>

namespace unspool::test {

struct ListEntry {
  explicit ListEntry(std::string_view bytes)
      : object(bytes.data()), size(bytes.size()) {}

  std::atomic<ListEntry*> next = nullptr;
  std::atomic<ListEntry*> previous = nullptr;
  const char* object;
  uint64_t size;
};

struct ListDescriptor {
  // At the front, unless `after` is given.
  void Add(ListEntry& entry, ListEntry* after = nullptr) {
    std::atomic<ListEntry*>& link = after != nullptr ? after->next : first;
    entry.previous = after;
    entry.next = link.load();
    if (ListEntry* next = entry.next) next->previous = &entry;
    link = &entry;
    changed = &entry;
    action = 1;
  }

  // Leaves the entry as it was, as freeing it might.
  void Remove(ListEntry& entry) {
    ListEntry* const previous = entry.previous;
    if (ListEntry* next = entry.next) next->previous = previous;
    (previous != nullptr ? previous->next : first) = entry.next.load();
    changed = &entry;
    action = 2;
  }

  uint32_t version = 1;
  std::atomic<uint32_t> action = 0;
  std::atomic<ListEntry*> changed = nullptr;
  std::atomic<ListEntry*> first = nullptr;
};

}  // namespace unspool::test

#endif  // UNSPOOL_TESTS_JITREG_OBJECT_GDB_LIST_H_
