#include "unwind/self/inference_cache.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>

#include "base/hash.h"
#include "base/memory/checked_memory.h"
#include "base/memory/lazy_mapping.h"

namespace unspool {
namespace {

constexpr uint64_t kMaxSourceSize = 8192;
// An entry may be torn by writers that race. Its check then fails, since that
// covers the address, the other word and the code.
struct InferenceEntry {
  std::atomic<uint64_t> content;
  std::atomic<uint64_t> check;
};
struct InferenceContent {
  uint64_t rule : 20;
  // From the start of the source to the pc.
  uint64_t lead : 14;
  uint64_t size : 14;
  // Spares the look at the code for another address's entry.
  uint64_t tag : 16;
};

constinit LazyMapping<std::array<InferenceEntry, 1 << 14>> inferences;

uint64_t KeyOf(CodeAddress code) {
  return HashWords({code.pc, code.is_return_address() ? 1U : 0U});
}

// Four chains, since each multiplication waits for the one before.
void AddToHash(std::array<uint64_t, 4>& lanes, uint64_t bytes, uint64_t size) {
  for (uint64_t done = 0; done < size; done += 8 * lanes.size()) {
#pragma GCC unroll 4
    for (size_t i = 0; i < lanes.size(); ++i)
      lanes[i] = HashWords({lanes[i] + LoadWord(bytes + done + 8 * i)});
  }
}

// `live_page` may be loaded directly.
std::optional<uint64_t> CheckOf(uint64_t seed, AddressRange source,
                                uint64_t live_page, MemoryReader memory) {
  std::array<uint64_t, 4> lanes = {seed, seed, seed, seed};
  for (uint64_t at = source.start; at < source.end;) {
    uint64_t size =
        std::min(source.end, AlignUp(at + 1, cpu::kMinPageSize)) - at;
    if (AlignDown(at, cpu::kMinPageSize) == live_page) {
      AddToHash(lanes, at, size);
    } else {
      uint8_t copy[512];
      size = std::min<uint64_t>(size, sizeof copy);
      if (!memory.Read(at, copy, size)) return std::nullopt;
      AddToHash(lanes, reinterpret_cast<uint64_t>(copy), size);
    }
    at += size;
  }
  return HashWords({lanes[0], lanes[1], lanes[2], lanes[3]});
}

}  // namespace

void ReserveInferenceCache() { inferences.Map(); }

AddressRange LivePageOf(CodeAddress code, Pinned pinned) {
  const uint64_t page = AlignDown(code.lookup_address(), cpu::kMinPageSize);
  return pinned == Pinned::kYes && IsReadable(page)
             ? AddressRange::Sized(page, cpu::kMinPageSize)
             : AddressRange{};
}

void KeepInference(CodeAddress code, const Inferred& inferred,
                   MemoryReader memory) {
  const AddressRange source =
      inferred.source.empty()
          ? AddressRange{code.pc, code.pc}
          : AddressRange{AlignDown(inferred.source.start, 32),
                         AlignUp(inferred.source.end, 32)};
  if (source.size() > kMaxSourceSize || code.pc - source.start > source.size())
    return;
  auto* const entries = inferences.MapIfAllowed();
  if (entries == nullptr) return;
  const uint64_t live_page =
      source.empty() ? 0 : LivePageOf(code, Pinned::kYes).start;
  const uint64_t key = KeyOf(code);
  const auto content = std::bit_cast<uint64_t>(InferenceContent{
      inferred.rule.bits(), code.pc - source.start, source.size(), key >> 48});
  if (const auto check = CheckOf(key ^ content, source, live_page, memory)) {
    InferenceEntry& entry = (*entries)[key % entries->size()];
    entry.content.store(content, std::memory_order_relaxed);
    entry.check.store(*check, std::memory_order_relaxed);
  }
}

std::optional<Inferred> FindInference(CodeAddress code, Pinned pinned,
                                      MemoryReader memory) {
  const auto* const entries = inferences.IfMapped();
  if (entries == nullptr) return std::nullopt;
  const uint64_t key = KeyOf(code);
  const InferenceEntry& entry = (*entries)[key % entries->size()];
  const uint64_t word = entry.content.load(std::memory_order_relaxed);
  const auto content = std::bit_cast<InferenceContent>(word);
  const auto source = AddressRange::Sized(code.pc - content.lead, content.size);
  if (word == 0 || content.tag != key >> 48 ||
      (!source.empty() && source.start % 32 != 0) ||
      CheckOf(key ^ word, source,
              source.empty() ? 0 : LivePageOf(code, pinned).start,
              memory) != entry.check.load(std::memory_order_relaxed))
    return std::nullopt;
  return Inferred{cfi::CompactRule(content.rule), source};
}

}  // namespace unspool
