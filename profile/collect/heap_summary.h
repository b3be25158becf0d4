// What the summary of a recording says of a heap profile.
#ifndef UNSPOOL_PROFILE_COLLECT_HEAP_SUMMARY_H_
#define UNSPOOL_PROFILE_COLLECT_HEAP_SUMMARY_H_

#include <string>

#include "profile/collect/heap_ledger.h"
#include "profile/collect/statistics.h"
#include "profile/profile.h"

namespace unspool::profile {

// The rest of the line on samples, and further lines. They are safe to print.
std::string SummariseHeap(const Profile& profile, const Statistics& statistics);

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_COLLECT_HEAP_SUMMARY_H_
