#include "symbolize/symbolizer.h"

#include <algorithm>
#include <tuple>

#include "symbolize/names/demangler.h"

namespace unspool::symbolize {
namespace {

// Keeps the search short where a JIT makes objects without end.
constexpr size_t kMaxModules = 1024;

}  // namespace

Symbolizer::Symbolizer(const Options& options)
    : budget_(options.memory_limit, [this] { return EvictOldest(); }),
      loading_{&budget_, options.owns_process},
      files_(options.debug_directories, options.download) {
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

std::optional<uint64_t> Symbolizer::AddressOf(const ModuleSource& source,
                                              std::string_view name) {
  const SymbolIndex& symbols = Load(source, Detail::kSymbols).symbols();
  std::vector<uint64_t> found = symbols.AddressesOf(name);
  if (found.empty()) {
    found = symbols.AddressesWhere([&](std::string_view symbol) {
      const std::string shown = Demangled(std::string(symbol));
      // A clone's suffix must be named, and parameters need not be. What is
      // local to a function, such as a lambda, starts with its name too.
      return shown == name ||
             (shown.starts_with(name) && shown[name.size()] == '(' &&
              symbol.find('.') == std::string_view::npos &&
              !symbol.starts_with("_ZZ"));
    });
  }
  return found.empty() ? std::nullopt : std::optional(found[0]);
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
    const Places& places = answer.places[index] = module.Find(address);
    if (answer.gap == NameGap::kNone &&
        (places.empty() || places.back().function.empty()))
      answer.gap = module.GapAt(address);
    if (!budget_.MakeRoom(0).ok()) module.ForgetTables();
  }
  answer.problem = module.problem();
  if (answer.problem.is_shortage()) entries_.pop_front();
  return answer;
}

}  // namespace unspool::symbolize
