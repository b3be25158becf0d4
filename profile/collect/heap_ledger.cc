#include "profile/collect/heap_ledger.h"

#include <cmath>
#include <utility>

#include "base/hash.h"

namespace unspool::profile {
namespace {

int64_t ScaledBytes(uint64_t size, double scale) {
  return scale == 1 ? static_cast<int64_t>(size)
                    : std::llround(static_cast<double>(size) * scale);
}

}  // namespace

Profile BlankHeapProfile(uint64_t interval) {
  Profile profile = {.period = interval,
                     .sample_types = {{"alloc_objects", "count"},
                                      {"alloc_space", "bytes"},
                                      {"inuse_objects", "count"},
                                      {"inuse_space", "bytes"},
                                      {"peak_space", "bytes"}},
                     .period_type = ValueType{"space", "bytes"}};
  profile.ChooseSampleType(kInuseSpace);
  return profile;
}

// The inverse of the chance that one of its bytes is sampled. ByteCountdown
// counts one more than it has.
double HeapLedger::ScaleOf(uint64_t size) const {
  return interval_ == 1 ? 1
                        : -1 / std::expm1(-static_cast<double>(size + 1) /
                                          static_cast<double>(interval_));
}

void HeapLedger::ChangeLive(const Block& block, int sign) {
  Account& account = accounts_[block.stack];
  if (std::exchange(account.peak_number, peak_number_) != peak_number_)
    account.peak_bytes = account.live_bytes;
  const double scale = ScaleOf(block.size);
  const int64_t bytes = sign * ScaledBytes(block.size, scale);
  account.live_objects += sign * scale;
  account.live_bytes += bytes;
  live_bytes_ += bytes;
  if (live_bytes_ <= peak_bytes_) return;
  peak_bytes_ = live_bytes_;
  ++peak_number_;
}

std::pair<uint64_t, HeapLedger::Block>& HeapLedger::YoungSlotOf(
    uint64_t address) {
  return young_[HashWords({address}) & (young_.size() - 1)];
}

// An earlier block at the same address was freed in a way that no hook sees.
void HeapLedger::Put(uint64_t address, const Block& block) {
  const auto [aged_address, aged] =
      std::exchange(YoungSlotOf(address), {address, block});
  if (aged_address == 0) return;
  if (aged_address == address) return ChangeLive(aged, -1);
  if (const auto [entry, is_new] = old_.try_emplace(aged_address, aged);
      !is_new)
    ChangeLive(std::exchange(entry->second, aged), -1);
}

void HeapLedger::Allocate(uint64_t address, uint64_t size, uint32_t stack) {
  // Only a forged record could reach these.
  constexpr uint64_t kMaxSize = uint64_t{1} << 52;
  constexpr int64_t kMaxBytes = int64_t{1} << 62;
  if (address == 0 || size > kMaxSize || bytes_ > kMaxBytes) return;
  if (stack >= accounts_.size()) accounts_.resize(stack + 1);
  const Block block = {size, stack};
  Put(address, block);
  ChangeLive(block, 1);
  const double scale = ScaleOf(size);
  Account& account = accounts_[stack];
  ++account.sample_count;
  account.objects += scale;
  account.bytes += ScaledBytes(size, scale);
  bytes_ += ScaledBytes(size, scale);
}

void HeapLedger::Move(uint64_t from, uint64_t to) {
  Block block;
  if (auto& slot = YoungSlotOf(from); slot.first == from && from != 0) {
    block = std::exchange(slot, {}).second;
  } else if (const auto node = old_.extract(from)) {
    block = node.mapped();
  } else {
    return;
  }
  to != 0 ? Put(to, block) : ChangeLive(block, -1);
}

void HeapLedger::FreeAll() {
  for (auto& [address, block] : young_) {
    if (std::exchange(address, 0) != 0) ChangeLive(block, -1);
  }
  for (const auto& [address, block] : std::exchange(old_, {}))
    ChangeLive(block, -1);
}

uint64_t HeapLedger::SampleCountOf(uint32_t stack) const {
  return stack < accounts_.size() ? accounts_[stack].sample_count : 0;
}

std::vector<int64_t> HeapLedger::ValuesOf(uint32_t stack) const {
  const Account& account = accounts_[stack];
  return {std::llround(account.objects), account.bytes,
          std::llround(account.live_objects), account.live_bytes,
          account.peak_number == peak_number_ ? account.peak_bytes
                                              : account.live_bytes};
}

}  // namespace unspool::profile
