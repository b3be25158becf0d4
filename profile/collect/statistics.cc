#include "profile/collect/statistics.h"

#include "absl/strings/str_cat.h"

namespace unspool::profile {

Statistics& Statistics::operator+=(const Statistics& other) {
  for (const auto count :
       {&Statistics::lost_samples, &Statistics::missed_threads,
        &Statistics::timer_threads, &Statistics::guessed_weight,
        &Statistics::shortened, &Statistics::compared_addresses,
        &Statistics::agreeing_addresses})
    this->*count += other.*count;
  was_ring_damaged |= other.was_ring_damaged;
  abandonment = std::max(abandonment, other.abandonment);
  has_process_ended &= other.has_process_ended;
  for (const auto& [cost, times] : other.costs) costs[cost] += times;
  coverage.used += other.coverage.used;
  coverage.is_lower_bound |= other.coverage.is_lower_bound;
  coverage.gaps.Add(other.coverage.gaps);
  for (const auto& [reason, count] : other.coverage.abandoned_threads)
    coverage.abandoned_threads[reason] += count;
  return *this;
}

std::vector<std::string> Statistics::DescribeLosses() const {
  std::vector<std::string> notes;
  if (was_ring_damaged) {
    notes.emplace_back(
        "The program wrote over its samples, so the later ones are missing.");
  }
  if (abandonment != Ring::kNone) {
    notes.push_back(absl::StrCat(
        "The recording stopped early, since ",
        abandonment == Ring::kStalled
            ? "the program had waited 30 s for unspool"
            : "the program installed a seccomp filter that may kill for its "
              "system calls",
        ". The profile is of the heap at that time."));
  }
  if (lost_samples != 0) {
    notes.push_back(
        absl::StrCat(lost_samples,
                     " samples were lost, since they came faster than they "
                     "were read. Lower -F."));
  }
  if (missed_threads != 0) {
    notes.push_back(
        absl::StrCat(missed_threads,
                     " threads were not sampled, since no event or timer could "
                     "be had for them."));
  }
  if (timer_threads != 0) {
    notes.push_back(
        absl::StrCat(timer_threads,
                     " threads could have no perf event, and got a POSIX "
                     "timer, which fires at the kernel's tick at most."));
  }
  if (shortened != 0) {
    notes.push_back(
        absl::StrCat(shortened,
                     " samples lost their callers, since the profile reached "
                     "its memory limit."));
  }
  return notes;
}

}  // namespace unspool::profile
