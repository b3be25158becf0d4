#include "profile/calls/targets.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/cpu.h"
#include "symbolize/names/demangler.h"

namespace unspool::profile {
namespace {

// The function itself goes on there, so that is no call of its own.
bool IsPart(std::string_view symbol) {
  return symbol.ends_with(".cold") ||
         symbol.find(".cold.") != std::string_view::npos ||
         symbol.find(".part.") != std::string_view::npos;
}

// The kernel refuses a lock or an unusual segment, and with it all the file's
// probes. And many kernels take the opcode of a VEX or EVEX instruction for a
// branch or a no-op, and emulate that in its place.
bool CannotProbe(std::string_view code) {
  constexpr std::string_view kHarmlessPrefixes = "\x64\x65\x66\x67\xf2\xf3";
  // Then those of vector instructions, and int3, int and hlt.
  constexpr std::string_view kRefused =
      "\x26\x2e\x36\x3e\xf0\xc4\xc5\x62\xcc\xcd\xf4";
  return cpu::kElfMachine == EM_X86_64 &&
         code.find_first_not_of(kHarmlessPrefixes) ==
             code.find_first_of(kRefused);
}

void Locate(const symbolize::ElfFile& file, uint64_t address, Trap trap,
            CallTarget& target) {
  const auto segment = file.image().LoadedSegmentAt(address);
  const std::string code = file.ReadLoaded(address, cpu::kMaxInstructionSize);
  if (!segment || code.empty()) {
    target.fate = CallTarget::kNoSymbol;
  } else if (trap == Trap::kUprobe && CannotProbe(code)) {
    target.fate = CallTarget::kCannotProbe;
  } else {
    target.file_offset = address - segment->p_vaddr + segment->p_offset;
  }
}

std::map<uint64_t, CallTarget> MatchSymbols(
    const symbolize::SymbolIndex& symbols, const FunctionFilter& filter) {
  std::map<uint64_t, CallTarget> matches;
  symbols.ForEach([&](uint64_t address, std::string_view symbol, int type) {
    if (type != STT_FUNC && type != STT_GNU_IFUNC) return;
    std::string name = symbolize::Demangled(std::string(symbol));
    if (filter.Judge(name, symbol) == FunctionFilter::kUnmatched) return;
    CallTarget& target = matches[address];
    // Inner aliases are longer, as __GI___libc_malloc is.
    if (target.name.empty() || name.size() < target.name.size())
      target.name = std::move(name);
    if (type == STT_GNU_IFUNC) target.fate = CallTarget::kIndirect;
    if (IsPart(symbol)) target.fate = CallTarget::kPartOfAnother;
  });
  // Any of a function's names excludes it.
  symbols.ForEach([&](uint64_t address, std::string_view symbol, int /*type*/) {
    if (const auto found = matches.find(address);
        found != matches.end() &&
        filter.Excludes(symbolize::Demangled(std::string(symbol)), symbol))
      found->second.fate = CallTarget::kExcluded;
  });
  return matches;
}

// Returns the matches that the symbols do not show.
std::vector<CallTarget> MatchDebugInfo(
    symbolize::Module& module, const FunctionFilter& filter,
    std::map<uint64_t, CallTarget>& matches) {
  std::map<std::string, std::set<uint64_t>> addresses;
  module.ForEachFunction([&](std::string_view name, uint64_t address) {
    if (!name.empty()) addresses[std::string(name)].insert(address);
  });
  if (addresses.empty()) return {};
  const std::vector<uint64_t> named =
      module.symbols().AddressesWhere([](std::string_view) { return true; });
  std::vector<CallTarget> others;
  for (auto& [symbol, starts] : addresses) {
    const bool is_inlined = starts.erase(0) != 0;
    bool lacks_symbol = false;
    for (const uint64_t start : starts) {
      lacks_symbol |= !std::ranges::binary_search(named, start);
      if (const auto found = matches.find(start); found != matches.end())
        found->second.is_also_inlined |= is_inlined;
    }
    if (!starts.empty() && !lacks_symbol) continue;
    std::string name = symbolize::Demangled(symbol);
    if (const auto verdict = filter.Judge(name, symbol);
        verdict != FunctionFilter::kUnmatched)
      others.push_back({std::move(name), verdict == FunctionFilter::kExcluded
                                             ? CallTarget::kExcluded
                                         : lacks_symbol
                                             ? CallTarget::kNoSymbol
                                             : CallTarget::kOnlyInlined});
  }
  return others;
}

}  // namespace

const char* DescribeFate(CallTarget::Fate fate) {
  switch (fate) {
    case CallTarget::kCounted:
      return "counted";
    case CallTarget::kExcluded:
      return "excluded";
    case CallTarget::kOnlyInlined:
      return "only inlined";
    case CallTarget::kNoSymbol:
      return "no symbol";
    case CallTarget::kIndirect:
      return "an IFUNC, so include its variants";
    case CallTarget::kPartOfAnother:
      return "a part of another function";
    case CallTarget::kCannotProbe:
      return "its first instruction cannot be probed";
    case CallTarget::kOverLimit:
      return "more than the system can watch";
  }
  return "";
}

void FileTargets::Fit(size_t& room) {
  for (CallTarget& target : targets) {
    if (target.fate != CallTarget::kCounted) continue;
    if (room == 0) {
      target.fate = CallTarget::kOverLimit;
    } else {
      --room;
    }
  }
}

FileTargets FindCallTargets(const symbolize::ModuleSource& source,
                            const CallChoice& choice,
                            symbolize::Detail detail) {
  const auto file = symbolize::OpenModuleFile(source);
  if (!file.ok()) return {};
  symbolize::Budget budget(choice.symbols.memory_limit, [] { return false; });
  symbolize::DebugFiles debug_files(choice.symbols.debug_directories,
                                    choice.symbols.download);
  symbolize::Module module(source, detail, debug_files, {&budget, false});
  std::map<uint64_t, CallTarget> matches =
      MatchSymbols(module.symbols(), choice.filter);
  std::vector<CallTarget> others =
      MatchDebugInfo(module, choice.filter, matches);
  FileTargets found = {{}, module.is_stripped()};
  for (auto& [address, target] : matches) {
    if (target.fate == CallTarget::kCounted)
      Locate(**file, address, choice.trap, target);
    found.targets.push_back(std::move(target));
  }
  std::ranges::move(others, std::back_inserter(found.targets));
  return found;
}

}  // namespace unspool::profile
