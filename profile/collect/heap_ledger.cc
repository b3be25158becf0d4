#include "profile/collect/heap_ledger.h"

#include <cmath>
#include <utility>

namespace unspool::profile {
namespace {

int64_t ScaledBytes(uint64_t size, double scale) {
  return static_cast<int64_t>(static_cast<double>(size) * scale + 0.5);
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

void HeapLedger::Allocate(uint64_t address, uint64_t size, uint32_t stack) {
  // Only a forged record could reach these.
  constexpr uint64_t kMaxSize = uint64_t{1} << 52;
  constexpr int64_t kMaxBytes = int64_t{1} << 62;
  if (size > kMaxSize || bytes_ > kMaxBytes) return;
  if (stack >= accounts_.size()) accounts_.resize(stack + 1);
  const Block block = {size, stack};
  // The one before it was freed in a way that no hook sees.
  if (const auto [entry, is_new] = blocks_.try_emplace(address, block); !is_new)
    ChangeLive(std::exchange(entry->second, block), -1);
  ChangeLive(block, 1);
  const double scale = ScaleOf(size);
  Account& account = accounts_[stack];
  ++account.sample_count;
  account.objects += scale;
  account.bytes += ScaledBytes(size, scale);
  bytes_ += ScaledBytes(size, scale);
}

void HeapLedger::Move(uint64_t from, uint64_t to) {
  const auto found = blocks_.find(from);
  if (found == blocks_.end()) return;
  const Block block = found->second;
  blocks_.erase(found);
  if (to == 0 || !blocks_.try_emplace(to, block).second) ChangeLive(block, -1);
}

void HeapLedger::FreeAll() {
  for (const auto& [address, block] : std::exchange(blocks_, {}))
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
