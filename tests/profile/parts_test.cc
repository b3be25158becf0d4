// The ring, the pacer and the builder, under loads that no short run gives.
#include <gtest/gtest.h>
#include <malloc.h>

#include <random>
#include <thread>

#include "base/syscall.h"
#include "profile/collect/builder.h"
#include "profile/collect/summary.h"
#include "profile/format/pprof.h"
#include "profile/inside/pacer.h"
#include "profile/inside/ring.h"

namespace unspool::profile {
namespace {

TEST(Ring, GivesEachWritersRecordsWholeAndInOrderOverManyLaps) {
  constexpr uint32_t kWriters = 3;
  constexpr uint32_t kRecords = 20000;
  auto* ring = static_cast<Ring*>(MapPages(sizeof(Ring)));
  std::vector<std::jthread> writers;
  writers.reserve(kWriters);
  for (uint32_t writer = 0; writer < kWriters; ++writer) {
    writers.emplace_back([=] {
      for (uint32_t i = 0; i < kRecords; ++i) {
        const auto fill = [&](std::span<char> bytes) {
          std::memset(bytes.data(), static_cast<char>(i), bytes.size());
          bytes[0] = static_cast<char>(writer);
        };
        while (!ring->Write(RecordType::kSample, 2 + i % 997, fill))
          std::this_thread::yield();
      }
    });
  }
  uint32_t next[kWriters] = {};
  uint64_t position = 0;
  for (uint32_t count = 0; count < kWriters * kRecords;) {
    ASSERT_TRUE(
        ring->Read(position, [&](RecordType type, std::string_view bytes) {
          if (type == RecordType::kPadding) return;
          const uint32_t i = next[static_cast<uint8_t>(bytes[0])]++;
          EXPECT_EQ(bytes.substr(1),
                    std::string(1 + i % 997, static_cast<char>(i)));
          ++count;
        }));
  }
  EXPECT_GT(position, 5 * Ring::kCapacity);
}

TEST(Ring, OfAChildGivesBackWhatHasBeenRead) {
  auto* ring =
      static_cast<Ring*>(mmap(nullptr, sizeof(Ring), PROT_READ | PROT_WRITE,
                              MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  const std::string record(3000, 'x');
  uint64_t position = 0;
  for (int lap = 0; lap < 3; ++lap) {
    int unread = 0;
    while (ring->Write(RecordType::kSample, record.size(),
                       [&](std::span<char> bytes) {
                         record.copy(bytes.data(), bytes.size());
                       }))
      ++unread;
    EXPECT_GT(unread, 1300);
    ASSERT_TRUE(ring->Read(
        position,
        [&](RecordType type, std::string_view bytes) {
          unread -= int{type == RecordType::kSample && bytes == record};
        },
        false));
    EXPECT_EQ(unread, 0);
  }
  std::vector<uint8_t> pages(sizeof(Ring) / 4096 + 1);
  ASSERT_EQ(mincore(ring, sizeof(Ring), pages.data()), 0);
  EXPECT_LT(std::ranges::count(pages, 1), 100);
}

constexpr uint64_t kMinuteNs = 60000000000;

// The share of time that sampling takes, once it has settled.
double SettledOverhead(Pacer& pacer, const Config& config,
                       uint64_t handler_ns) {
  for (int i = 0; i < 200; ++i) pacer.Add(config, handler_ns, kMinuteNs);
  return static_cast<double>(handler_ns + config.kernel_cost_ns) /
         static_cast<double>(pacer.period_ns());
}

TEST(Pacer, HoldsTheOverheadWithTheKernelsShareAndRecovers) {
  const Config config = {
      .period_ns = 1000000, .max_overhead_ppm = 10000, .kernel_cost_ns = 8000};
  Pacer pacer(config, kMinuteNs);
  for (const uint64_t handler_ns : {4000, 50000, 2000000, 300000, 3000}) {
    const double overhead = SettledOverhead(pacer, config, handler_ns);
    EXPECT_LE(overhead, 0.01) << handler_ns;
    EXPECT_GE(overhead, 0.007) << handler_ns;
  }
  SettledOverhead(pacer, config, 1000);
  EXPECT_EQ(pacer.period_ns(), config.period_ns);
}

TEST(Pacer, LetsNoSampleWeighMoreThanAHundredthOfTheProfile) {
  const Config config = {.period_ns = 1000000, .max_overhead_ppm = 10000};
  Pacer pacer(config, 0);
  // Samples this costly could be afforded once in half a second.
  for (uint64_t sampled_ns = 0; sampled_ns < kMinuteNs;
       sampled_ns += pacer.period_ns()) {
    pacer.Add(config, 5000000, sampled_ns);
    ASSERT_LE(pacer.period_ns(),
              std::max<uint64_t>(config.period_ns, sampled_ns / 100));
  }
  EXPECT_GE(pacer.period_ns(), 500000000);
}

template <typename Record>
std::string BytesOf(const Record& record) {
  return {reinterpret_cast<const char*>(&record), sizeof record};
}

symbolize::Answer FindNothing(const symbolize::ModuleSource& /*source*/,
                              const std::vector<uint64_t>& addresses) {
  return {std::vector<symbolize::Places>(addresses.size())};
}

// The worst that a long run can bring: threads, code and stacks that never
// repeat.
TEST(Builder, StaysWithinItsMemoryAndLosesNoWeight) {
  constexpr size_t kLimit = 8 << 20;
  constexpr uint32_t kSamples = 100000;
  const auto heap = [] { return mallinfo2().uordblks + mallinfo2().hblkhd; };
  const size_t before = heap();
  Builder builder({}, 0, false, kLimit);
  std::mt19937 random(1);
  size_t at_half = 0;
  for (uint32_t i = 0; i < kSamples; ++i) {
    builder.Add(RecordType::kGeneratedCode,
                BytesOf(GeneratedCodeRecord{i + 1, 0, 0, 4}) + "name");
    SampleRecord sample = {};
    sample.weight = 3;
    sample.thread_id = i;
    std::string bytes = BytesOf(sample);
    for (int depth = 0; depth < 8; ++depth)
      bytes += BytesOf(FrameRecord{1 + random() % (100 + i), 1, 0, 0});
    builder.Add(RecordType::kSample, bytes);
    if (i == kSamples / 2) at_half = heap();
  }
  EXPECT_LE(heap(), before + kLimit);
  EXPECT_LE(heap(), at_half + kLimit / 16);
  const Profile profile = builder.Finish(FindNothing);
  EXPECT_EQ(profile.TotalWeight(), 3 * kSamples);
  EXPECT_NE(
      Summarise(profile, builder.statistics()).find("reached its memory limit"),
      std::string::npos);
}

// The program can write over its ring.
TEST(Builder, MakesAValidProfileOfJunk) {
  std::mt19937 random(1);
  Builder builder({.event = "page-faults"}, 0, true);
  for (int i = 0; i < 5000; ++i) {
    std::string bytes(random() % 500, '\0');
    for (char& byte : bytes)
      byte = static_cast<char>(random() % 16 == 0 ? random() % 4 : 0);
    builder.Add(static_cast<RecordType>(random() % 7), bytes);
  }
  const Profile profile = builder.Finish(FindNothing);
  const auto read = ReadPprof(WritePprof(profile));
  ASSERT_TRUE(read.ok()) << read.status();
  EXPECT_GT(read->TotalCount(), 500);
  EXPECT_EQ(read->TotalCount(), profile.TotalCount());
}

}  // namespace
}  // namespace unspool::profile
