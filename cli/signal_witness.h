// Tells whether a signal was sent to this process alone.
//
// A siginfo does not say so. A signal to a process group, or to each process of
// a service, looks like any other. So a small process that nobody has a reason
// to signal by itself stands by, and reports what it gets.
#ifndef UNSPOOL_CLI_SIGNAL_WITNESS_H_
#define UNSPOOL_CLI_SIGNAL_WITNESS_H_

#include <sys/types.h>

#include <chrono>
#include <csignal>
#include <string>
#include <vector>

#include "base/os/file.h"
#include "cli/sighting.h"

namespace unspool::cli {

class SignalWitness {
 public:
  enum class Group : bool { kOurs, kItsOwn };

  // A service manager signals one process after another. This is how far apart
  // the copies of one signal may be.
  static constexpr std::chrono::milliseconds kSpread{50};

  // Runs the program at `path`. The caller must have all signals blocked. A
  // witness that cannot start, or that dies, sees nothing.
  SignalWitness(const std::string& path, Group group);
  ~SignalWitness();
  SignalWitness(const SignalWitness&) = delete;
  SignalWitness& operator=(const SignalWitness&) = delete;

  // Whether it got the signal that the caller has just taken. If so, copies of
  // it that the kernel may have merged for either of the two are taken as well.
  // To say no can take kSpread.
  bool AlsoGot(const siginfo_t& info);

  // Readable when there is something for Update to do, or -1.
  int descriptor() const { return socket_.descriptor(); }

  // Forgets the signals that the witness alone got. While it has sightings,
  // call this again within kSpread.
  void Update();
  bool has_sightings() const { return !sightings_.empty(); }

 private:
  using Clock = std::chrono::steady_clock;

  struct TimedSighting : Sighting {
    Clock::time_point read_at;
  };

  // Reads one message. Returns false if none has come by the deadline.
  bool Receive(Clock::time_point deadline);
  // Reads the reports of all signals that it has got by now.
  void CatchUp();
  bool TakeSighting(const siginfo_t& info);

  pid_t pid_ = 0;
  File socket_;
  int unanswered_ = 0;
  std::vector<TimedSighting> sightings_;
};

}  // namespace unspool::cli

#endif  // UNSPOOL_CLI_SIGNAL_WITNESS_H_
