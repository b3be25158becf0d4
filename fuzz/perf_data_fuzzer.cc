// A perf.data file or pipe, whose records are then replayed and unwound.
#include <cstdio>
#include <memory>

#include "fuzz/harness.h"
#include "profile/outside/perf_data.h"
#include "profile/outside/replay.h"

namespace unspool::fuzz {

void Fuzz(Input input) {
  if (input.size() <= profile::PerfData::kMagic.size()) return;
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> stream(
      fmemopen(const_cast<uint8_t*>(input.data()), input.size(), "r"),
      std::fclose);
  std::fseek(stream.get(), profile::PerfData::kMagic.size(), SEEK_SET);
  profile::PerfData data(stream.get());
  if (const absl::Status status = data.ReadHeader(); !status.ok())
    return FUZZ_CHECK(!status.message().empty());
  FUZZ_CHECK(!data.events().empty());

  profile::Builder builder({}, 0, false);
  profile::Replay replay(
      {.saved =
           profile::SavedRecording{&data.build_ids(), {}, INT64_MAX, 0, true},
       .roots_at_programs = true},
      {[&](pid_t) -> profile::Builder& { return builder; },
       [](pid_t, const std::string&) {}, [](pid_t) {}});
  uint64_t sample_count = 0;
  const absl::Status status =
      data.ReadRecords(0, [&](const profile::PerfRecord& record) {
        const auto* const sample =
            std::get_if<profile::PerfRecord::Sample>(&record.body);
        // It would read the kernel's symbols for each input.
        if (sample != nullptr && !sample->kernel_chain.empty()) return;
        sample_count += sample != nullptr ? 1 : 0;
        replay.Add(record);
      });
  FUZZ_CHECK(status.ok() || !status.message().empty());
  const profile::Profile profile =
      builder.Finish([](const symbolize::ModuleSource&,
                        const std::vector<uint64_t>& addresses) {
        return symbolize::Answer{
            std::vector<symbolize::Places>(addresses.size())};
      });
  FUZZ_CHECK(profile.TotalCount() == sample_count);
}

}  // namespace unspool::fuzz
