#include "cli/record/thread_log.h"

#include "profile/collect/code_table.h"

namespace unspool::cli {

using profile::RecordType;

ThreadLog::Entry* ThreadLog::Find(uint32_t thread) {
  constexpr size_t kMaxEntries = 100000;
  if (entries_.size() < kMaxEntries || entries_.contains(thread))
    return &entries_[thread];
  has_overflowed_ = true;
  return nullptr;
}

void ThreadLog::Add(RecordType type, std::string_view bytes) {
  if (type == RecordType::kSample) {
    const auto sample = profile::Take<profile::SampleRecord>(bytes);
    if (Entry* entry = sample ? Find(sample->thread_id) : nullptr) {
      ++entry->sample_count;
      entry->accounted += sample->weight + sample->previous_cost_ns;
    }
  } else if (type == RecordType::kThread) {
    const auto record = profile::Take<profile::ThreadRecord>(bytes);
    if (Entry* entry = record ? Find(record->thread_id) : nullptr) {
      entry->state = static_cast<profile::ThreadState>(record->state);
      has_states_ = true;
    }
  }
}

ThreadLog::Entry ThreadLog::Of(uint32_t thread) const {
  const auto found = entries_.find(thread);
  return found != entries_.end() ? found->second : Entry{};
}

std::map<profile::ThreadState, uint64_t> ThreadLog::CountUnsampled() const {
  std::map<profile::ThreadState, uint64_t> counts;
  for (const auto& [thread, entry] : entries_) {
    if (entry.state && entry.state != profile::kSampled) ++counts[*entry.state];
  }
  return counts;
}

}  // namespace unspool::cli
