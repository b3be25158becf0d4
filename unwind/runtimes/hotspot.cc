#include "unwind/runtimes/hotspot.h"

#include <algorithm>
#include <string_view>

#include "elf/symbols.h"

namespace unspool::hotspot {
namespace {

// As src/hotspot/share/runtime/vmStructs.cpp lists them.
constexpr struct {
  std::string_view type;
  std::string_view field;
} kFieldNames[kFieldCount] = {
    {"CodeCache", "_heaps"},         {"GrowableArrayBase", "_len"},
    {"GrowableArray<int>", "_data"}, {"CodeHeap", "_memory"},
    {"CodeHeap", "_segmap"},         {"CodeHeap", "_log2_segment_size"},
    {"VirtualSpace", "_low"},        {"VirtualSpace", "_high_boundary"},
    {"HeapBlock::Header", "_used"},  {"CodeBlob", "_name"},
    {"CodeBlob", "_frame_size"},     {"CodeBlob", "_frame_complete_offset"},
    {"CodeBlob", "_code_begin"},     {"AbstractInterpreter", "_code"},
    {"StubQueue", "_stub_buffer"},   {"StubQueue", "_buffer_limit"},
};

// 0 if it cannot be read.
template <typename T = uint64_t>
T At(ByteSource& memory, uint64_t address) {
  T value = 0;
  return memory.Read(address, &value) ? value : 0;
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
  const uint64_t offset_at =
      Exported(image, bias, "gHotSpotVMStructEntryOffsetOffset");
  const uint64_t address_at =
      Exported(image, bias, "gHotSpotVMStructEntryAddressOffset");
  ByteSource entries(kAllAddresses, reader);
  ByteSource types(kAllAddresses, reader);
  uint32_t found = 0;
  for (uint64_t i = 0, entry = table;
       i < kMaxEntries && At(entries, entry + type_at) != 0;
       ++i, entry += stride) {
    for (int field = 0; field < kFieldCount; ++field) {
      if (!elf::StringEquals(types, kAllAddresses, At(entries, entry + type_at),
                             kFieldNames[field].type) ||
          !elf::StringEquals(image.bytes(), kAllAddresses,
                             At(entries, entry + field_at),
                             kFieldNames[field].field)) {
        continue;
      }
      // A static field has an address and any other an offset. The unused one
      // is 0.
      jvm.fields[field] =
          At(entries, entry + offset_at) + At(entries, entry + address_at);
      found |= 1U << field;
    }
  }
  return found == (1U << kFieldCount) - 1;
}

[[gnu::noinline]] bool ReadHeaps(MemoryReader reader, Layout& jvm) {
  ByteSource memory(kAllAddresses, reader);
  const uint64_t* fields = jvm.fields;
  const uint64_t array = At(memory, fields[kHeaps]);
  const size_t count = std::min<size_t>(
      At<uint32_t>(memory, array + fields[kArrayLength]), std::size(jvm.heaps));
  for (size_t i = 0; i < count; ++i) {
    const uint64_t heap =
        At(memory, At(memory, array + fields[kArrayData]) + 8 * i);
    const uint64_t space = heap + fields[kHeapMemory];
    jvm.heaps[i] = {
        {At(memory, space + fields[kSpaceLow]),
         At(memory, space + fields[kSpaceHighBoundary])},
        At(memory, heap + fields[kHeapSegmentMap] + fields[kSpaceLow]),
        At<uint32_t>(memory, heap + fields[kHeapSegmentShift]) % 32};
  }
  const uint64_t queue = At(memory, fields[kInterpreterQueue]);
  jvm.interpreter =
      AddressRange::Sized(At(memory, queue + fields[kQueueBuffer]),
                          At<uint32_t>(memory, queue + fields[kQueueLimit]));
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

void Jvm::Examine(MemoryReader reader, const elf::Image& image, uint64_t bias) {
  const uint64_t table = Exported(image, bias, "gHotSpotVMStructs");
  State expected = State::kUnknown;
  if (table == 0 || !state_.compare_exchange_strong(expected, State::kReading))
    return;
  // Publishes the layout; pairs with the load in is_found.
  state_.store(ReadFields(reader, layout_, image, bias, table) &&
                       ReadHeaps(reader, layout_) &&
                       !layout_.interpreter.empty()
                   ? State::kFound
                   : State::kUnknown);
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
  if (const auto words = At<int32_t>(memory, blob + jvm.fields[kBlobFrameSize]);
      words > 0) {
    // It is negative where HotSpot itself never trusts the frame.
    const auto built =
        At<int32_t>(memory, blob + jvm.fields[kBlobFrameComplete]);
    return Code{Code::Kind::kFixedFrame, words * uint64_t{8},
                built < 0 ? UINT64_MAX
                          : At(memory, blob + jvm.fields[kBlobCode]) + built};
  }
  if (StartsWith(memory, At(memory, blob + jvm.fields[kBlobName]),
                 "StubRoutines"))
    return Code{Code::Kind::kStubRoutine};
  return std::nullopt;
}

}  // namespace unspool::hotspot
