// Changes to a JIT's list for GDB, and damage to it, between lookups.
#include <elf.h>
#include <fuzzer/FuzzedDataProvider.h>
#include <sys/mman.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "base/syscall.h"
#include "fuzz/harness.h"
#include "jitreg/gdb/index.h"

namespace unspool::fuzz {
namespace {

constexpr uint64_t kHeap = 0x10'0000;
constexpr uint64_t kCode = 0x4000'0000;
constexpr uint64_t kCodeStride = 0x1000;
constexpr size_t kSlotCount = 160;

// An entry with its object, which has two pieces of code.
struct Slot {
  jitreg::GdbEntry entry;
  Elf64_Ehdr header;
  Elf64_Phdr segments[2];
};

struct alignas(1024) Heap {
  jitreg::GdbDescriptor descriptor;
  Slot slots[kSlotCount];
};

class Jit {
 public:
  Jit() { heap_->descriptor.version = jitreg::GdbDescriptor::kVersion; }
  ~Jit() { munmap(index_, sizeof *index_); }
  Jit(const Jit&) = delete;
  Jit& operator=(const Jit&) = delete;

  void Add(size_t slot, size_t position, uint8_t area) {
    if (std::ranges::count(order_, slot) != 0) return;
    position %= order_.size() + 1;
    is_usual_ &= position == 0 && heap_->slots[slot].entry.object == 0;
    const uint64_t code = kCode + area * kCodeStride;
    Slot& added = heap_->slots[slot];
    added = {{0, 0, AddressOf(slot) + offsetof(Slot, header),
              sizeof(Slot) - offsetof(Slot, header)},
             {},
             {}};
    std::memcpy(added.header.e_ident, ELFMAG "\2\1", SELFMAG + 2);
    added.header.e_type = ET_EXEC;
    added.header.e_machine = cpu::kElfMachine;
    added.header.e_phoff = sizeof added.header;
    added.header.e_phentsize = sizeof(Elf64_Phdr);
    added.header.e_phnum = 2;
    added.segments[0] = {PT_LOAD, PF_X, 0, code, 0, 0, 0x100, 0};
    added.segments[1] = {
        PT_LOAD, PF_X, 0,     code + (slot % 2 == 0 ? 0x110 : 0x800),
        0,       0,    0x100, 0};
    order_.insert(order_.begin() + position, slot);
    heap_->descriptor.last_action = jitreg::GdbDescriptor::kRegistered;
    heap_->descriptor.last_changed_entry = AddressOf(slot);
    Link();
  }

  void Remove(size_t position) {
    if (order_.empty()) return;
    order_.erase(order_.begin() + position % order_.size());
    heap_->descriptor.last_action = 0;
    Link();
  }

  void Damage(size_t word, uint64_t value) {
    std::memcpy(reinterpret_cast<char*>(heap_.get()) + word * 8 % sizeof(Heap),
                &value, 8);
    is_damaged_ = true;
  }

  void LookUp(uint8_t area) {
    const StepLimit limit(20'000'000);
    const uint64_t address = kCode + area * kCodeStride + 1;
    const Memory memory = {
        {reinterpret_cast<const uint8_t*>(heap_.get()), sizeof(Heap)}, kHeap};
    const jitreg::ObjectMemory objects(MemoryReader::From(memory));
    const auto found =
        jitreg::GdbIndex::Find(index_, objects, {&kHeap, 1}, address);
    FUZZ_CHECK(!found || found->code.Contains(address));
    if (is_damaged_) return;

    // Whatever is found is listed. If the JIT has only added at the front, and
    // in new places, the newest is found.
    const auto holds = [&](size_t slot) {
      return heap_->slots[slot].segments[0].p_vaddr == address - 1;
    };
    const auto newest = std::ranges::find_if(order_, holds);
    if (is_usual_)
      FUZZ_CHECK(newest == order_.end()
                     ? !found
                     : found && found->entry == AddressOf(*newest));
    if (!found) return;
    FUZZ_CHECK(found->IsStillListed(objects.unbuffered()));
    FUZZ_CHECK(std::ranges::any_of(order_, [&](size_t slot) {
      return AddressOf(slot) == found->entry && holds(slot);
    }));
  }

  static uint64_t AddressOf(size_t slot) {
    return kHeap + offsetof(Heap, slots) + slot * sizeof(Slot);
  }

 private:
  // What is removed keeps its contents, as freed memory does.
  void Link() {
    uint64_t* link = &heap_->descriptor.first_entry;
    uint64_t previous = 0;
    for (const size_t slot : order_) {
      heap_->slots[slot].entry.previous = previous;
      previous = *link = AddressOf(slot);
      link = &heap_->slots[slot].entry.next;
    }
    *link = 0;
  }

  std::unique_ptr<Heap> heap_ = std::make_unique<Heap>();
  // All zeros is an empty one, and this spares touching megabytes.
  jitreg::GdbIndex* index_ =
      static_cast<jitreg::GdbIndex*>(MapPages(sizeof(jitreg::GdbIndex)));
  std::vector<size_t> order_;
  bool is_usual_ = true;
  bool is_damaged_ = false;
};

}  // namespace

void Fuzz(Input input) {
  FuzzedDataProvider data(input.data(), std::min<size_t>(input.size(), 512));
  const auto byte = [&] { return data.ConsumeIntegral<uint8_t>(); };
  Jit jit;
  while (data.remaining_bytes() > 0) {
    const uint8_t operation = byte() % 16;
    const uint8_t area = byte() % 8;
    const size_t number = operation < 8 ? 0 : byte();
    if (operation < 8) {
      jit.LookUp(area);
    } else if (operation < 12) {
      jit.Add(number % kSlotCount, operation == 11 ? byte() : 0, area);
    } else if (operation < 14) {
      jit.Remove(number);
    } else if (operation == 14) {
      for (size_t slot = 0; slot < number % kSlotCount; ++slot)
        jit.Add(slot, 0, area);
    } else {
      jit.Damage(number, area % 2 == 0 ? Jit::AddressOf(byte())
                                       : data.ConsumeIntegral<uint64_t>());
    }
  }
}

}  // namespace unspool::fuzz
