#include "profile/collect/builder.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "absl/strings/str_cat.h"

namespace unspool::profile {
namespace {

constexpr size_t kMaxThreads = 10000;
constexpr size_t kMaxDataAddresses = 8;
// Its slots in the table as that grows, and its place in the profile.
constexpr size_t kBytesPerStack = 160;

bool Covers(uint64_t start, uint64_t size, uint64_t address) {
  return address - start < std::max<uint64_t>(size, 1);
}

std::string NameOf(const SampleRecord& sample) {
  return {sample.thread_name,
          strnlen(sample.thread_name, sizeof sample.thread_name)};
}

}  // namespace

Builder::Builder(Profile start, uint32_t process_id, bool touches_memory,
                 size_t max_bytes)
    : profile_(std::move(start)),
      touches_memory_(touches_memory),
      bytes_left_(max_bytes / 2),
      code_(profile_, process_id, max_bytes / 2) {
  if (!profile_.sample_types.empty()) heap_.emplace(profile_.period);
}

void Builder::BeginImage() {
  code_.BeginImage();
  stacks_by_id_.clear();
  FreeAllocations();
}

void Builder::Add(RecordType type, std::string_view bytes) {
  if (heap_ && type == RecordType::kAllocation) return AddAllocation(bytes);
  if (heap_ && type == RecordType::kBlockMove) {
    if (const auto move = Take<BlockMoveRecord>(bytes))
      heap_->Move(move->from, move->to);
    return;
  }
  if (type == RecordType::kModuleFile) code_.AddModuleFile(bytes);
  if (type == RecordType::kPerfMap) code_.AddPerfMap(bytes);
  if (type == RecordType::kModule) code_.AddModule(bytes);
  if (type == RecordType::kGeneratedCode) code_.AddGeneratedCode(bytes);
  if (type == RecordType::kObject) code_.AddObject(bytes);
  if (type == RecordType::kSample) AddSample(bytes);
}

// Threads beyond kMaxThreads are all counted as thread 0.
uint32_t Builder::ThreadOf(const SampleRecord& sample) {
  if (heap_) return 0;
  const std::pair key(sample.thread_id, NameOf(sample));
  if (const auto found = threads_.find(key); found != threads_.end())
    return found->second;
  if (threads_.size() >= kMaxThreads) return 0;
  profile_.threads.push_back({key.first, key.second});
  return threads_[key] = profile_.threads.size() - 1;
}

void Builder::AddDataAddress(const SampleRecord& sample,
                             const MachineRecord& machine, Location& leaf) {
  cfi::Registers registers;
  for (uint8_t number = 0; number < cpu::kRegisterCount; ++number)
    registers.Set(number, machine.registers[number]);
  // Fetching the instruction faulted, and it touched no data.
  if (Covers(registers.pc(), cfi::kMaxInstructionSize, machine.kernel_address))
    return;
  const std::string_view bytes(
      sample.instruction,
      std::min<size_t>(sample.instruction_size, sizeof sample.instruction));
  const cfi::Disassembly instruction =
      cfi::Disassemble(bytes, registers.pc()).value_or(cfi::Disassembly{});
  std::optional<uint64_t> address;
  bool agrees = false;
  for (const cfi::MemoryOperand& operand : instruction.memory()) {
    const std::optional<uint64_t> start =
        operand.Address(registers, machine.thread_pointer);
    if (!start || agrees) continue;
    // Of two operands, the kernel can tell which it was.
    agrees = Covers(*start, operand.size, machine.kernel_address);
    if (agrees || !address) address = start;
  }
  statistics_.compared_addresses += machine.kernel_address != 0;
  statistics_.agreeing_addresses += machine.kernel_address != 0 && agrees;
  if (!address || (machine.kernel_address != 0 && !agrees)) return;

  DataAddresses& data = leaf.data;
  data.lowest = std::min(data.lowest, *address);
  data.highest = std::max(data.highest, *address);
  auto entry = std::ranges::find(data.weights, *address,
                                 &std::pair<uint64_t, uint64_t>::first);
  if (entry == data.weights.end() && data.weights.size() < kMaxDataAddresses)
    entry = data.weights.insert(entry, {*address, 0});
  // Evicts the address with the least weight, so that frequent ones stay.
  if (entry == data.weights.end())
    *(entry = std::ranges::min_element(
          data.weights, {}, &std::pair<uint64_t, uint64_t>::second)) = {
        *address, 0};
  entry->second += sample.weight;
}

void Builder::AddAllocation(std::string_view bytes) {
  constexpr uint64_t kMaxStackId = 1 << 21;
  const auto allocation = Take<AllocationRecord>(bytes);
  if (!allocation || allocation->stack_id > kMaxStackId) return;
  const uint64_t id = allocation->stack_id;
  if (id >= stacks_by_id_.size()) stacks_by_id_.resize(id + 1);
  std::optional<uint32_t> stack = AddSample(bytes);
  if (stack && id != 0) stacks_by_id_[id] = *stack + 1;
  if (!stack)
    stack = stacks_by_id_[id] != 0
                ? stacks_by_id_[id] - 1
                : AddSampleAt(0, {}, {}, {}, {"not captured"});
  heap_->Allocate(allocation->address, allocation->size, *stack);
}

std::optional<uint32_t> Builder::AddSample(std::string_view bytes) {
  const auto sample = Take<SampleRecord>(bytes);
  const auto machine =
      touches_memory_ ? Take<MachineRecord>(bytes) : std::nullopt;
  if (!sample || bytes.size() / sizeof(FrameRecord) > kMaxFrames)
    return std::nullopt;
  std::vector<FrameRecord> frames;
  frames.reserve(bytes.size() / sizeof(FrameRecord));
  while (const auto frame = Take<FrameRecord>(bytes)) frames.push_back(*frame);
  return AddSampleAt(Take<uint64_t>(bytes).value_or(0), *sample, machine,
                     frames, {});
}

uint32_t Builder::AddSampleAt(uint64_t time, const SampleRecord& sample,
                              const std::optional<MachineRecord>& machine,
                              std::span<const FrameRecord> frames,
                              const SampleRemarks& remarks) {
  if (time != 0) code_.ReadJitdumpUntil(time);
  std::pair<uint32_t, std::vector<uint32_t>> key(ThreadOf(sample), {});
  std::vector<uint32_t>& stack = key.second;
  bool is_shortened = false;
  for (size_t i = 0; i < frames.size() && !is_shortened; ++i) {
    const std::optional<uint32_t> location =
        code_.LocationOf(frames[i], sample.perf_map_size, time);
    if (location) stack.push_back(*location);
    is_shortened = !location;
  }
  if (!stack.empty()) {
    Location& leaf = profile_.locations[stack[0]];
    if (leaf.instruction.empty())
      leaf.instruction.assign(
          sample.instruction,
          std::min<size_t>(sample.instruction_size, sizeof sample.instruction));
    if (machine) AddDataAddress(sample, *machine, leaf);
  }
  if (sample.end != UNSPOOL_END_ROOT || !remarks.cut_off.empty() ||
      stack.empty()) {
    stack.push_back(code_.Label(std::string(kCutOffPrefix)
                                    .append(remarks.cut_off.empty()
                                                ? unspool_end_name(sample.end)
                                                : remarks.cut_off) +
                                "]"));
  }

  const auto add_roots = [&] {
    if (!remarks.state.empty())
      stack.push_back(code_.Label(std::string(remarks.state)));
    if (root_)
      stack.push_back(code_.Label(!root_->empty() ? *root_ : NameOf(sample)));
  };
  add_roots();

  const size_t size = kBytesPerStack + stack.size() * sizeof(uint32_t);
  const bool is_new = !stacks_.contains(key);
  if (is_shortened || (is_new && size > bytes_left_)) {
    // Keeps only the innermost frame and the weight. Memory stays bounded,
    // since there is at most one such stack for each location.
    stack.resize(std::min<size_t>(stack.size(), 1));
    if (!stack.empty() && profile_.locations[stack[0]].address == 0)
      stack.clear();
    stack.push_back(code_.Label(std::string(kCutOffPrefix) + "memory limit]"));
    add_roots();
    key.first = 0;
    ++statistics_.shortened;
  } else if (is_new) {
    bytes_left_ -= size;
  }
  // A copy has no spare capacity.
  Totals& totals =
      stacks_
          .try_emplace(key,
                       Totals{.number = static_cast<uint32_t>(stacks_.size())})
          .first->second;
  ++totals.count;
  totals.weight += sample.weight;
  if (const uint64_t cost = sample.previous_cost_ns; cost != 0) {
    const int dropped = std::max<int>(0, std::bit_width(cost) - 8);
    ++statistics_.costs[cost >> dropped << dropped];
  }
  if (sample.has_guess != 0) statistics_.guessed_weight += sample.weight;
  return totals.number;
}

void Builder::AppendSample(uint32_t thread, std::vector<uint32_t> locations,
                           const Totals& totals, Profile& profile) const {
  Sample sample = {std::move(locations), thread, totals.count, totals.weight};
  if (heap_) {
    sample.count = heap_->SampleCountOf(totals.number);
    if (sample.count == 0) return;
    sample.values = heap_->ValuesOf(totals.number);
    sample.weight = sample.values[profile.chosen_type];
  }
  profile.samples.push_back(std::move(sample));
}

void Builder::Complete(Profile& profile, const Lookup& lookup) const {
  std::ranges::sort(profile.samples, [](const Sample& a, const Sample& b) {
    return std::tie(a.thread, a.locations) < std::tie(b.thread, b.locations);
  });
  // The leaf of an allocation is inside a call, where no instruction starts.
  std::vector<uint32_t> leaves;
  for (const Sample& sample : profile.samples) {
    if (!heap_) leaves.push_back(sample.locations[0]);
  }
  code_.Name(profile, lookup, leaves);
  std::ranges::move(statistics_.DescribeLosses(),
                    std::back_inserter(profile.notes));
}

Profile Builder::Finish(const Lookup& lookup) {
  profile_.samples.reserve(stacks_.size());
  for (auto next = stacks_.begin(); next != stacks_.end();) {
    auto node = stacks_.extract(next++);
    AppendSample(node.key().first, std::move(node.key().second), node.mapped(),
                 profile_);
  }
  code_.ReadLastNames();
  Complete(profile_, lookup);
  return std::move(profile_);
}

Profile Builder::Snapshot(const Lookup& lookup) {
  Profile profile = profile_;
  for (const auto& [key, totals] : stacks_)
    AppendSample(key.first, key.second, totals, profile);
  Complete(profile, lookup);
  return profile;
}

}  // namespace unspool::profile
