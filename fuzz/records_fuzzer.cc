// What a program puts in its ring, which the collector makes a profile of.
#include <unistd.h>

#include "fuzz/harness.h"
#include "profile/collect/builder.h"
#include "profile/collect/summary.h"

namespace unspool::fuzz {

// Each record is a byte for its type, one for its size in words, and a byte for
// each word, so that addresses and keys meet again.
void Fuzz(Input input) {
  using profile::RecordType;
  std::string_view rest = AsText(input);
  const auto take = [&] { return profile::Take<uint8_t>(rest).value_or(0); };
  const uint8_t interval = take();
  profile::Builder builder(
      interval != 0 ? profile::BlankHeapProfile(interval) : profile::Profile(),
      getpid(), false);
  while (!rest.empty()) {
    const auto type = static_cast<RecordType>(take() % 16);
    std::vector<uint64_t> words(take() % 32);
    for (uint64_t& word : words) {
      const uint8_t byte = take();
      word = byte < 192 ? byte : uint64_t{1} << (byte - 192);
    }
    if (type == RecordType::kPadding) builder.BeginImage();
    // These would open files.
    if (type != RecordType::kModule && type != RecordType::kPerfMap)
      builder.Add(type,
                  {reinterpret_cast<char*>(words.data()), words.size() * 8});
  }
  const profile::Profile profile = builder.Finish(
      [](const auto&, const auto&) { return symbolize::Answer(); });
  FUZZ_CHECK(profile::Summarise(profile, {}).find('\x1b') == std::string::npos);
  int64_t above_peak = 0;
  for (const profile::Sample& sample : profile.samples) {
    if (interval == 0) break;
    const std::vector<int64_t>& values = sample.values;
    for (const auto part : {profile::kInuseSpace, profile::kPeakSpace})
      FUZZ_CHECK(values[part] >= 0 &&
                 values[part] <= values[profile::kAllocSpace]);
    above_peak += values[profile::kInuseSpace] - values[profile::kPeakSpace];
  }
  FUZZ_CHECK(above_peak <= 0);
}

}  // namespace unspool::fuzz
