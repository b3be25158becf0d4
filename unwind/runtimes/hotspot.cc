#include "unwind/runtimes/hotspot.h"

#include <algorithm>
#include <string_view>

#include "base/memory/checked_memory.h"
#include "elf/symbols.h"

namespace unspool::hotspot {
namespace {

// As src/hotspot/share/runtime/vmStructs.cpp lists them, from JDK 8 to 25.
constexpr struct {
  Field field;
  std::string_view type;
  std::string_view name;
} kFieldNames[] = {
    {kArrayLength, "GrowableArrayBase", "_len"},
    {kArrayLength, "GenericGrowableArray", "_len"},
    {kArrayData, "GrowableArray<int>", "_data"},
    {kHeapMemory, "CodeHeap", "_memory"},
    {kHeapSegmentMap, "CodeHeap", "_segmap"},
    {kHeapSegmentShift, "CodeHeap", "_log2_segment_size"},
    {kSpaceLow, "VirtualSpace", "_low"},
    {kSpaceHigh, "VirtualSpace", "_high"},
    {kSpaceHighBoundary, "VirtualSpace", "_high_boundary"},
    {kBlockIsUsed, "HeapBlock::Header", "_used"},
    {kBlobName, "CodeBlob", "_name"},
    {kBlobFrameSize, "CodeBlob", "_frame_size"},
    {kBlobFrameComplete, "CodeBlob", "_frame_complete_offset"},
    {kInterpreterQueue, "AbstractInterpreter", "_code"},
    {kQueueBuffer, "StubQueue", "_stub_buffer"},
    {kQueueLimit, "StubQueue", "_buffer_limit"},
    {kHeaps, "CodeCache", "_heaps"},
    {kSoleHeap, "CodeCache", "_heap"},
    {kBlobCodeAddress, "CodeBlob", "_code_begin"},
    {kBlobCodeOffset, "CodeBlob", "_code_offset"},
};

bool Has(const Layout& jvm, Field field) {
  return (jvm.present >> field & 1) != 0;
}

// 0 if it cannot be read.
template <typename T = uint64_t>
T At(ByteSource& memory, uint64_t address) {
  T value = 0;
  return memory.Read(address, &value) ? value : 0;
}

int32_t IntegerAt(ByteSource& memory, const Layout& jvm, uint64_t object,
                  Field field) {
  const uint64_t address = object + jvm.fields[field];
  return (jvm.narrow >> field & 1) != 0 ? At<int16_t>(memory, address)
                                        : At<int32_t>(memory, address);
}

[[gnu::noinline]] uint64_t Exported(const elf::Image& image, uint64_t bias,
                                    std::string_view name) {
  const auto symbol = elf::FindExportedSymbol(image, bias, name);
  return symbol ? At(image.bytes(), bias + symbol->st_value) : 0;
}

[[gnu::noinline]] bool ReadFields(MemoryReader reader, Layout& jvm,
                                  const elf::Image& image, uint64_t bias,
                                  uint64_t table) {
  constexpr int kMaxEntries = 4096;
  const uint64_t stride =
      Exported(image, bias, "gHotSpotVMStructEntryArrayStride");
  const uint64_t type_at =
      Exported(image, bias, "gHotSpotVMStructEntryTypeNameOffset");
  const uint64_t field_at =
      Exported(image, bias, "gHotSpotVMStructEntryFieldNameOffset");
  const uint64_t kind_at =
      Exported(image, bias, "gHotSpotVMStructEntryTypeStringOffset");
  const uint64_t offset_at =
      Exported(image, bias, "gHotSpotVMStructEntryOffsetOffset");
  const uint64_t address_at =
      Exported(image, bias, "gHotSpotVMStructEntryAddressOffset");
  ByteSource entries(kAllAddresses, reader);
  ByteSource types(kAllAddresses, reader);
  for (uint64_t i = 0, entry = table;
       i < kMaxEntries && At(entries, entry + type_at) != 0;
       ++i, entry += stride) {
    for (const auto& [field, type, name] : kFieldNames) {
      if (!elf::StringEquals(types, kAllAddresses, At(entries, entry + type_at),
                             type) ||
          !elf::StringEquals(image.bytes(), kAllAddresses,
                             At(entries, entry + field_at), name))
        continue;
      // A static field has an address and any other an offset. The unused one
      // is 0.
      jvm.fields[field] =
          At(entries, entry + offset_at) + At(entries, entry + address_at);
      jvm.present |= 1U << field;
      for (const std::string_view kind : {"int16_t", "short", "u2"}) {
        if (elf::StringEquals(image.bytes(), kAllAddresses,
                              At(entries, entry + kind_at), kind))
          jvm.narrow |= 1U << field;
      }
    }
  }
  constexpr uint32_t kRequired = (1U << kHeaps) - 1;
  return (jvm.present & kRequired) == kRequired &&
         (Has(jvm, kHeaps) || Has(jvm, kSoleHeap)) &&
         (Has(jvm, kBlobCodeAddress) || Has(jvm, kBlobCodeOffset));
}

[[gnu::noinline]] bool ReadHeaps(MemoryReader reader, Layout& jvm) {
  ByteSource memory(kAllAddresses, reader);
  const uint64_t* fields = jvm.fields;
  const uint64_t queue = At(memory, fields[kInterpreterQueue]);
  jvm.interpreter =
      AddressRange::Sized(At(memory, queue + fields[kQueueBuffer]),
                          At<uint32_t>(memory, queue + fields[kQueueLimit]));
  // It is made after the heaps.
  if (queue == 0 || jvm.interpreter.empty()) return false;
  uint64_t heaps = fields[kSoleHeap];
  size_t count = 1;
  if (Has(jvm, kHeaps)) {
    const uint64_t array = At(memory, fields[kHeaps]);
    heaps = At(memory, array + fields[kArrayData]);
    count = std::min<size_t>(At<uint32_t>(memory, array + fields[kArrayLength]),
                             std::size(jvm.heaps));
  }
  for (size_t i = 0; i < count; ++i) {
    const uint64_t heap = At(memory, heaps + 8 * i);
    const uint64_t space = heap + fields[kHeapMemory];
    const uint64_t map = heap + fields[kHeapSegmentMap];
    jvm.heaps[i] = {{At(memory, space + fields[kSpaceLow]),
                     At(memory, space + fields[kSpaceHighBoundary])},
                    At(memory, map + fields[kSpaceLow]),
                    At<uint32_t>(memory, heap + fields[kHeapSegmentShift]) % 32,
                    space + fields[kSpaceHigh],
                    map + fields[kSpaceHigh]};
    if (At(memory, jvm.heaps[i].memory_end_field) == 0 ||
        At(memory, jvm.heaps[i].segment_map_end_field) == 0)
      return false;
  }
  return count != 0;
}

// As CodeHeap::find_block_for, in src/hotspot/share/memory/heap.cpp.
// The map has a byte for each segment: how far to go back towards the start of
// its block. Returns 0 if the segment is free.
uint64_t BlobAt(const Layout& jvm, uint64_t address, ByteSource& memory) {
  constexpr int kMaxHops = 256;
  constexpr uint8_t kFree = 0xff;
  for (const auto& heap : jvm.heaps) {
    if (!heap.memory.Contains(address)) continue;
    uint64_t segment = (address - heap.memory.start) >> heap.segment_shift;
    for (int i = 0; i < kMaxHops; ++i) {
      uint8_t hop = kFree;
      if (!memory.Read(heap.segment_map + segment, &hop) || hop == kFree ||
          hop > segment)
        break;
      segment -= hop;
      if (hop != 0) continue;
      const uint64_t is_used = heap.memory.start +
                               (segment << heap.segment_shift) +
                               jvm.fields[kBlockIsUsed];
      return At<uint8_t>(memory, is_used) != 0 ? AlignUp(is_used + 1, 8) : 0;
    }
  }
  return 0;
}

bool StartsWith(ByteSource& memory, uint64_t address, std::string_view start) {
  return std::ranges::all_of(start, [&](char expected) {
    return At<char>(memory, address++) == expected;
  });
}

}  // namespace

bool Jvm::Examine(MemoryReader reader, const elf::Image& image, uint64_t bias) {
  const uint64_t table = Exported(image, bias, "gHotSpotVMStructs");
  State seen = state_;
  if (table == 0 || seen == State::kFound) return true;
  if (seen == State::kReading ||
      !state_.compare_exchange_strong(seen, State::kReading))
    return false;
  state_ = ReadFields(reader, layout_, image, bias, table)
               ? State::kLoaded
               : State::kOfUnknownVersion;
  return true;
}

void Jvm::NoteIfStarted(MemoryReader reader) {
  State expected = State::kLoaded;
  // Publishes the layout; pairs with the load in is_found.
  if (state_.load(std::memory_order_relaxed) == expected &&
      state_.compare_exchange_strong(expected, State::kReading))
    state_ = ReadHeaps(reader, layout_) ? State::kFound : State::kLoaded;
}

bool Jvm::IsCommittedHere(uint64_t address, size_t size) const {
  return is_found() &&
         std::ranges::any_of(layout_.heaps, [&](const auto& heap) {
           if (heap.memory.empty()) return false;
           if (heap.memory.Contains(address, size))
             return address + size <= LoadWord(heap.memory_end_field);
           return AddressRange::Sized(heap.segment_map,
                                      heap.memory.size() >> heap.segment_shift)
                      .Contains(address, size) &&
                  address + size <= LoadWord(heap.segment_map_end_field);
         });
}

bool Jvm::IsInCodeCache(uint64_t address) const {
  return is_found() &&
         std::ranges::any_of(layout_.heaps, [&](const auto& heap) {
           return heap.memory.Contains(address);
         });
}

bool Jvm::IsInInterpreter(uint64_t address) const {
  return is_found() && layout_.interpreter.Contains(address);
}

std::optional<Code> Jvm::CodeAt(MemoryReader reader, uint64_t address) const {
  if (!is_found()) return std::nullopt;
  const Layout& jvm = layout_;
  if (jvm.interpreter.Contains(address)) return Code{Code::Kind::kInterpreter};
  ByteSource memory(kAllAddresses, reader);
  const uint64_t blob = BlobAt(jvm, address, memory);
  if (blob == 0) return std::nullopt;
  if (const int32_t words = IntegerAt(memory, jvm, blob, kBlobFrameSize);
      words > 0) {
    // It is negative where HotSpot itself never trusts the frame.
    const int32_t built = IntegerAt(memory, jvm, blob, kBlobFrameComplete);
    const uint64_t code =
        Has(jvm, kBlobCodeAddress)
            ? At(memory, blob + jvm.fields[kBlobCodeAddress])
            : blob + IntegerAt(memory, jvm, blob, kBlobCodeOffset);
    return Code{Code::Kind::kFixedFrame, words * uint64_t{8},
                built < 0 ? UINT64_MAX : code + built};
  }
  if (IsStubRoutine(memory, At(memory, blob + jvm.fields[kBlobName])))
    return Code{Code::Kind::kStubRoutine};
  return std::nullopt;
}

// Every Java stack has one, and its name lies outside the code cache.
bool Jvm::IsStubRoutine(ByteSource& memory, uint64_t name) const {
  for (std::atomic<uint64_t>& known : stub_names_) {
    const uint64_t held = known.load(std::memory_order_relaxed);
    if (held == name) return name != 0;
    if (held != 0) continue;
    if (!StartsWith(memory, name, "StubRoutines")) return false;
    known.store(name, std::memory_order_relaxed);
    return true;
  }
  return StartsWith(memory, name, "StubRoutines");
}

}  // namespace unspool::hotspot
