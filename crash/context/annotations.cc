#include "crash/context/annotations.h"

#include <unspool/crash.h>

#include <algorithm>
#include <atomic>
#include <cerrno>

#include "base/memory/lazy_mapping.h"
#include "base/os/signals.h"
#include "base/os/thread_key.h"
#include "base/sync/writer_lock.h"

namespace unspool::crash {
namespace {

constexpr size_t kMaxKeys = 16;
constexpr size_t kMaxKeySize = 64;
constexpr size_t kMaxValueSize = 1024;

// One writer at a time, and a seqlock for reports.
class Entry {
 public:
  // For the writer. Empty if the entry is free.
  std::string_view key() const { return {key_, key_size_}; }

  void Set(std::string_view key, std::string_view value) {
    constexpr std::string_view kEllipsis = "...";
    const bool is_cut = value.size() > kMaxValueSize;
    size_t size = is_cut ? kMaxValueSize - kEllipsis.size() : value.size();
    // Not in the middle of a UTF-8 character.
    for (int i = 0; is_cut && i < 3 && (value[size] & 0xc0) == 0x80; ++i)
      --size;
    // It is still odd in a child that was forked during a write.
    const uint32_t writing = version_.load(std::memory_order_relaxed) | 1;
    version_.store(writing, std::memory_order_relaxed);
    // Both pair with the acquires in CopyTo.
    std::atomic_thread_fence(std::memory_order_release);
    key_size_ = key.copy(key_, key.size());
    value_size_ = value.copy(value_, size);
    if (is_cut) value_size_ += kEllipsis.copy(value_ + size, kEllipsis.size());
    version_.store(writing + 1, std::memory_order_release);
  }

  // Empty if it is free, or was being written.
  std::optional<Annotation> CopyTo(Arena& arena) const {
    const uint32_t version = version_.load(std::memory_order_acquire);
    if (version % 2 != 0 || key_size_ == 0) return std::nullopt;
    const Annotation copy = {
        arena.Keep({key_, std::min(key_size_, kMaxKeySize)}),
        arena.Keep({value_, std::min(value_size_, kMaxValueSize)})};
    std::atomic_thread_fence(std::memory_order_acquire);
    if (version_.load(std::memory_order_relaxed) != version || copy.key.empty())
      return std::nullopt;
    return copy;
  }

 private:
  std::atomic<uint32_t> version_;
  size_t key_size_;
  size_t value_size_;
  char key_[kMaxKeySize];
  char value_[kMaxValueSize];
};

// Zeroed pages, of which only those in use are touched.
class Table {
 public:
  int Set(const char* given_key, const char* value) {
    const std::string_view key = given_key != nullptr ? given_key : "";
    if (key.empty() || key.size() > kMaxKeySize) return EINVAL;
    Entry* entry = Find(key);
    if (value == nullptr) {
      if (entry != nullptr) entry->Set("", "");
      return 0;
    }
    if (entry == nullptr) entry = Find("");
    if (entry == nullptr && used_ == kMaxKeys) return ENOSPC;
    if (entry == nullptr) entry = &entries_[used_++];
    // A query's text may be huge.
    const char* const end =
        std::char_traits<char>::find(value, kMaxValueSize + 1, '\0');
    entry->Set(key, {value, end != nullptr ? end - value : kMaxValueSize + 1});
    return 0;
  }

  void Clear() {
    for (Entry& entry : std::span(entries_, used_)) entry.Set("", "");
  }

  std::span<const Annotation> CopyTo(Arena& arena) const {
    const std::span entries(entries_, std::min(used_.load(), kMaxKeys));
    const std::span<Annotation> room =
        arena.Reserve<Annotation>(entries.size());
    std::span<Annotation> copies;
    for (const Entry& entry : entries) {
      if (const auto copy = entry.CopyTo(arena)) Append(copies, room, *copy);
    }
    return copies;
  }

 private:
  Entry* Find(std::string_view key) {
    Entry* const end = entries_ + used_;
    Entry* const found = std::ranges::find(entries_, end, key, &Entry::key);
    return found != end ? found : nullptr;
  }

  std::atomic<size_t> used_;
  Entry entries_[kMaxKeys];
};

// Never unmapped, since a report may be reading it. A later thread takes it
// over. All access to `owner` and to the list is sequentially consistent.
struct ThreadTable {
  std::atomic<uint32_t> owner;
  ThreadTable* next;
  Table table;
};

constinit LazyMapping<Table> process_table;
std::atomic<ThreadTable*> thread_tables = nullptr;
constinit ThreadKey own_table;

void GiveUpTable(void* table) { static_cast<ThreadTable*>(table)->owner = 0; }

void KeepOnlyOwnTable() {
  for (ThreadTable* table = thread_tables; table != nullptr;
       table = table->next)
    table->owner = table == own_table.Get() ? ThreadId() : 0;
}

ThreadTable* TakeTable() {
  static constinit std::atomic<bool> has_fork_handler = false;
  if (!own_table.Make(GiveUpTable)) return nullptr;
  if (!has_fork_handler.exchange(true))
    pthread_atfork(nullptr, nullptr, KeepOnlyOwnTable);
  ThreadTable* table = thread_tables;
  {
    const WriterLock lock;
    while (table != nullptr && table->owner != 0) table = table->next;
    if (table == nullptr) {
      table = LazyMapping<ThreadTable>().Map();
      if (table == nullptr) return nullptr;
      table->next = thread_tables;
      thread_tables = table;
    }
    table->table.Clear();
    table->owner = ThreadId();
  }
  if (own_table.Set(table) == 0) return table;
  GiveUpTable(table);
  return nullptr;
}

}  // namespace

void AddProcessAnnotations(ReportBuilder& builder) {
  if (const Table* const table = process_table.IfMapped())
    builder.report.annotations = table->CopyTo(builder.arena);
}

void AddThreadAnnotations(ReportBuilder& builder) {
  const Report& report = builder.report;
  for (const ThreadTable* table = thread_tables; table != nullptr;
       table = table->next) {
    const auto thread =
        std::ranges::find(report.threads, table->owner.load(), &Thread::id);
    if (thread != report.threads.end())
      thread->annotations = table->table.CopyTo(builder.arena);
  }
}

}  // namespace unspool::crash

int unspool_annotate(const char* key, const char* value) {
  auto* const table = unspool::crash::process_table.Map();
  if (table == nullptr) return ENOMEM;
  const unspool::WriterLock lock;
  return table->Set(key, value);
}

int unspool_annotate_thread(const char* key, const char* value) {
  auto* own = static_cast<unspool::crash::ThreadTable*>(
      unspool::crash::own_table.Get());
  if (own == nullptr) own = unspool::crash::TakeTable();
  return own != nullptr ? own->table.Set(key, value) : ENOMEM;
}
