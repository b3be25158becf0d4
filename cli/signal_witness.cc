#include "cli/signal_witness.h"

#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

#include "base/os/signals.h"

namespace unspool::cli {

SignalWitness::SignalWitness(const std::string& path, Group group) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) return;
  socket_.Adopt(ends[0]);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
  posix_spawn_file_actions_addclose(&actions, STDOUT_FILENO);
  posix_spawn_file_actions_addclose(&actions, STDERR_FILENO);
  posix_spawn_file_actions_addchdir_np(&actions, "/");
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  if (group == Group::kItsOwn)
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  // Without its folder, whose name a search for unspool would match.
  std::string name = path.substr(path.rfind('/') + 1);
  char* const arguments[] = {name.data(), nullptr};
  char* const no_variables[] = {nullptr};
  if (posix_spawn(&pid_, path.c_str(), &actions, &attributes, arguments,
                  no_variables) != 0) {
    pid_ = 0;
    socket_.Close();
  }
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
}

SignalWitness::~SignalWitness() {
  if (pid_ == 0) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

bool SignalWitness::AlsoGot(const siginfo_t& info) {
  // The kernel signals a group from its newest member to its oldest, so the
  // witness has had such a signal before us.
  CatchUp();
  // Real-time signals are counted, and may come by the thousand.
  if (info.si_signo >= SIGRTMIN) return TakeSighting(info);

  bool is_seen = TakeSighting(info);
  for (const auto deadline = Clock::now() + kSpread;
       !is_seen && Clock::now() < deadline;) {
    if (!Receive(deadline)) CatchUp();
    is_seen = TakeSighting(info);
    if (descriptor() < 0) break;
  }
  if (!is_seen) return false;
  Discard(info.si_signo);
  CatchUp();
  std::erase_if(sightings_, [&](const Sighting& sighting) {
    return sighting.signal == info.si_signo;
  });
  return true;
}

void SignalWitness::Update() {
  const Clock::time_point now = Clock::now();
  while (Receive(now)) {
  }
  // However late we are, a signal that is pending here still needs its match.
  const SignalMask pending = PendingSignals();
  std::erase_if(sightings_, [&](const TimedSighting& sighting) {
    return now - sighting.read_at >= kSpread &&
           (pending & MaskOf(sighting.signal)) == 0;
  });
}

bool SignalWitness::Receive(Clock::time_point deadline) {
  if (descriptor() < 0) return false;
  const auto left =
      std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
  pollfd source = {descriptor(), POLLIN, 0};
  if (poll(&source, 1, std::max<int>(left.count(), 0)) <= 0) return false;
  Sighting sighting;
  if (recv(descriptor(), &sighting, sizeof sighting, 0) != sizeof sighting) {
    socket_.Close();
    return false;
  }
  if (sighting.signal == 0) {
    --unanswered_;
  } else {
    sightings_.push_back({sighting, Clock::now()});
  }
  return true;
}

void SignalWitness::CatchUp() {
  // SIGSTOP to the group stops it, and SIGCONT may come for us alone.
  siginfo_t stop = {};
  if (pid_ != 0 && waitid(P_PID, pid_, &stop, WSTOPPED | WNOHANG) == 0 &&
      stop.si_pid != 0) {
    kill(pid_, SIGCONT);
  }
  if (send(descriptor(), "?", 1, MSG_DONTWAIT | MSG_NOSIGNAL) != 1) return;
  ++unanswered_;
  // Passing a signal on twice is better than never.
  const auto deadline = Clock::now() + std::chrono::seconds(1);
  while (unanswered_ > 0 && Receive(deadline)) {
  }
}

bool SignalWitness::TakeSighting(const siginfo_t& info) {
  const auto found =
      std::ranges::find_if(sightings_, [&](const Sighting& each) {
        return each.signal == info.si_signo && each.sender == info.si_pid;
      });
  if (found == sightings_.end()) return false;
  sightings_.erase(found);
  return true;
}

}  // namespace unspool::cli
