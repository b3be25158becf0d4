// Compares a profile with the CPU time that was really used, and says what is
// missing and why. It is silent on what the noise in the figures could explain.
#ifndef UNSPOOL_PROFILE_COLLECT_MISSING_TIME_H_
#define UNSPOOL_PROFILE_COLLECT_MISSING_TIME_H_

#include <string>
#include <vector>

#include "profile/collect/builder.h"
#include "profile/collect/coverage.h"
#include "profile/inside/config.h"
#include "profile/profile.h"

namespace unspool::profile {

// "2.10 s of CPU time: 1.95 s user and 150.0 ms system"
std::string DescribeUse(const Coverage& coverage);

// The CPU time that a profile and its notes account for. Its samples may show
// more than was seen from outside.
remote::CpuTime AccountedTime(const Profile& profile,
                              const Statistics& statistics,
                              const Config& config);

// These return notes for the profile.
std::vector<std::string> DescribeMissingTime(const Profile& profile,
                                             const Statistics& statistics,
                                             const Config& config);
std::vector<std::string> DescribeMissingChildren(const ChildCoverage& children,
                                                 remote::CpuTime used_by_parent,
                                                 const Config& config);

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_COLLECT_MISSING_TIME_H_
