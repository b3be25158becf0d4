// Real programs that call malloc often, and run for a second or more.
#ifndef UNSPOOL_BENCH_ALLOCATING_PROGRAMS_H_
#define UNSPOOL_BENCH_ALLOCATING_PROGRAMS_H_

#include <string>
#include <vector>

namespace unspool::bench {

struct Program {
  std::string name;
  std::vector<std::string> command;
};

Program Sqlite(int rows);

// Writes their input to `folder`.
std::vector<Program> AllocatingPrograms(const std::string& folder);

}  // namespace unspool::bench

#endif  // UNSPOOL_BENCH_ALLOCATING_PROGRAMS_H_
