#include "cli/record/profile_files.h"

#include "absl/strings/str_cat.h"
#include "base/text/escaping.h"
#include "base/text/short_name.h"
#include "profile/collect/summary.h"
#include "profile/format/files.h"

namespace unspool::cli {

bool ProfileFiles::Save(const profile::Profile& profile,
                        const std::string& path) {
  const absl::Status saved = profile::Save(profile, path);
  status_.Update(saved);
  return saved.ok();
}

void ProfileFiles::WriteMain(const profile::Profile& profile,
                             const profile::Statistics& statistics,
                             size_t process_count) {
  if (!Save(profile, plan_.output_path)) return;
  main_summary_ = absl::StrCat(
      "unspool: wrote ", Escaped(plan_.output_path),
      process_count > 1 ? absl::StrCat(", of ", process_count, " processes")
                        : "",
      "\n  sampler:   ", Escaped(plan_.sampler), "\n",
      profile::Summarise(profile, statistics));
}

void ProfileFiles::WriteChild(pid_t id, const profile::Profile& profile,
                              const profile::Statistics& statistics) {
  constexpr size_t kMaxChildrenShown = 3;
  const int earlier = file_counts_[id]++;
  const std::string path = profile::TaggedPath(
      plan_.output_path,
      earlier == 0 ? absl::StrCat(id) : absl::StrCat(id, "-", earlier + 1));
  if (!Save(profile, path)) return;
  ++child_count_;
  largest_children_.emplace(
      profile.TotalCount(),
      absl::StrCat("unspool: wrote ", Escaped(path), ", of the child process ",
                   Escaped(BaseName(profile.program)), "\n",
                   profile::Summarise(profile, statistics)));
  if (largest_children_.size() > kMaxChildrenShown)
    largest_children_.erase(std::prev(largest_children_.end()));
}

std::string ProfileFiles::WriteSnapshot(pid_t id,
                                        const profile::Profile& profile,
                                        const profile::Statistics& statistics) {
  const std::string path = profile::TaggedPath(
      plan_.output_path, absl::StrCat("snapshot-", ++snapshot_count_));
  if (const absl::Status saved = profile::Save(profile, path); !saved.ok())
    return absl::StrCat("unspool: ", Escaped(std::string(saved.message())),
                        "\n");
  return absl::StrCat("unspool: wrote ", Escaped(path), ", of process ", id,
                      "\n", profile::Summarise(profile, statistics));
}

std::string ProfileFiles::Summary() const {
  std::string text = main_summary_;
  for (const auto& [count, summary] : largest_children_) text += summary;
  if (child_count_ > largest_children_.size()) {
    absl::StrAppend(&text, "unspool: wrote ",
                    child_count_ - largest_children_.size(), " more as ",
                    Escaped(profile::TaggedPath(plan_.output_path, "PID")),
                    "\n");
  }
  return text;
}

}  // namespace unspool::cli
