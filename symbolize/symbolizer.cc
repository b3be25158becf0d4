#include "symbolize/symbolizer.h"

#include <algorithm>
#include <tuple>

namespace unspool::symbolize {
namespace {

// Keeps the search short where a JIT makes objects without end.
constexpr size_t kMaxModules = 1024;

}  // namespace

Symbolizer::Symbolizer(const Options& options)
    : budget_(options.memory_limit, [this] { return EvictOldest(); }),
      loading_{&budget_, options.owns_process},
      files_(options.debug_directories) {
  if (options.owns_process) dwarf::StopTrackingAllocations();
}

bool Symbolizer::EvictOldest() {
  if (entries_.size() <= 1) return false;
  entries_.pop_back();
  return true;
}

Module& Symbolizer::Load(const ModuleSource& source, Detail detail) {
  const auto found = std::ranges::find_if(entries_, [&](const Entry& entry) {
    return entry.module && entry.detail == detail && entry.source == source;
  });
  if (found != entries_.end()) {
    entries_.splice(entries_.begin(), entries_, found);
    return *found->module;
  }
  if (entries_.size() >= kMaxModules) EvictOldest();
  entries_.push_front({source, detail, Charge(budget_, source.image.size())});
  return entries_.front().module.emplace(source, detail, files_, loading_);
}

Answer Symbolizer::Find(const ModuleSource& source,
                        std::span<const uint64_t> addresses, Detail detail) {
  Module& module = Load(source, detail);
  std::vector<std::tuple<size_t, uint64_t, size_t>> lookups;
  lookups.reserve(addresses.size());
  for (const uint64_t address : addresses)
    lookups.emplace_back(module.OrderOf(address), address, lookups.size());
  std::ranges::sort(lookups);
  Answer answer = {std::vector<Places>(addresses.size())};
  for (const auto& [order, address, index] : lookups) {
    answer.places[index] = module.Find(address);
    if (!budget_.MakeRoom(0).ok()) module.ForgetTables();
  }
  answer.problem = module.problem();
  // A shortage of descriptors or memory passes.
  if (absl::IsResourceExhausted(answer.problem)) entries_.pop_front();
  return answer;
}

}  // namespace unspool::symbolize
