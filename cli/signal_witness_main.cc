// Reports each signal that it gets on the socket that is its standard input,
// until that is closed. It starts with all signals blocked. See
// signal_witness.h.
//
// It is a program of its own, and not a fork of the command, so that whoever
// signals every process that runs unspool does not signal this one too.
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <iterator>

#include "cli/sighting.h"

namespace {

void Report(const unspool::cli::Sighting& sighting) {
  send(STDIN_FILENO, &sighting, sizeof sighting, 0);
}

}  // namespace

int main() {
  sigset_t all;
  sigfillset(&all);
  const int signals = signalfd(-1, &all, SFD_NONBLOCK);
  if (signals < 0) return 1;
  for (;;) {
    pollfd sources[] = {{STDIN_FILENO, POLLIN, 0}, {signals, POLLIN, 0}};
    poll(sources, std::size(sources), -1);
    const bool is_asked = sources[0].revents != 0;
    char question;
    if (is_asked && recv(STDIN_FILENO, &question, 1, 0) <= 0) return 0;
    for (signalfd_siginfo info; read(signals, &info, sizeof info) > 0;)
      Report(
          {static_cast<int>(info.ssi_signo), static_cast<pid_t>(info.ssi_pid)});
    if (is_asked) Report({});
  }
}
