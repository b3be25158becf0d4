#include "cli/symbolize/isolated_symbolizer.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "cli/terminal.h"

namespace unspool::cli {
namespace {

using symbolize::Answer;
using symbolize::Detail;

bool Send(int socket, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t sent = send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return false;
    bytes.remove_prefix(std::max<ssize_t>(sent, 0));
  }
  return true;
}

// The largest real modules take a few seconds.
void LimitCpuTime(size_t address_count) {
  const itimerval limit = {{},
                           {static_cast<time_t>(30 + address_count / 100), 0}};
  setitimer(ITIMER_PROF, &limit, nullptr);
}

void PrepareToDie(pid_t parent, size_t memory_limit) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(0);
  const rlimit no_core = {};
  setrlimit(RLIMIT_CORE, &no_core);
#ifndef __SANITIZE_ADDRESS__
  // libdwarf's own allocations follow sizes that the file claims.
  rlimit data = {};
  getrlimit(RLIMIT_DATA, &data);
  data.rlim_cur = std::min<rlim_t>(
      data.rlim_cur, std::min<rlim_t>(memory_limit, RLIM_INFINITY / 4) * 2 +
                         (rlim_t{4} << 30));
  setrlimit(RLIMIT_DATA, &data);
#else
  (void)memory_limit;
#endif
  sigset_t deadly;
  sigemptyset(&deadly);
  for (const int signal : {SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL, SIGPROF}) {
    std::signal(signal, SIG_DFL);
    sigaddset(&deadly, signal);
  }
  sigprocmask(SIG_UNBLOCK, &deadly, nullptr);
  // libdwarf prints of some damage, which would land among the results.
  const int null = open("/dev/null", O_RDWR);
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO})
    null < 0 ? close(descriptor) : dup2(null, descriptor);
}

[[noreturn]] void Work(int socket, symbolize::Options options) noexcept {
  options.owns_process = true;
  symbolize::Symbolizer symbolizer(options);
  std::FILE* stream = fdopen(socket, "r");
  for (int detail; stream != nullptr && (detail = std::fgetc(stream)) != EOF;) {
    const std::optional<Request> request = ReadRequest(stream);
    if (!request) break;
    LimitCpuTime(request->addresses.size());
    const Answer answer = symbolizer.Find(request->source, request->addresses,
                                          static_cast<Detail>(detail));
    if (!Send(socket, Encode(answer) + static_cast<char>(answer.gap))) break;
  }
  _exit(0);
}

}  // namespace

bool IsolatedSymbolizer::Start() {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
    return false;
  const pid_t parent = getpid();
  worker_ = fork();
  if (worker_ == 0) {
    close(ends[0]);
    const int socket = fcntl(ends[1], F_DUPFD, STDERR_FILENO + 1);
    PrepareToDie(parent, options_.memory_limit);
    Work(socket, options_);
  }
  close(ends[1]);
  if (worker_ > 0) stream_ = fdopen(ends[0], "r");
  if (stream_ == nullptr) close(ends[0]);
  return stream_ != nullptr;
}

void IsolatedSymbolizer::Stop() {
  if (stream_ != nullptr) std::fclose(stream_);
  stream_ = nullptr;
  if (worker_ > 0 && waitpid(worker_, nullptr, WNOHANG) == 0) {
    kill(worker_, SIGKILL);
    waitpid(worker_, nullptr, 0);
  }
  worker_ = -1;
}

std::optional<Answer> IsolatedSymbolizer::Ask(const Request& request,
                                              Detail detail) {
  if (stream_ == nullptr && !Start()) {
    return Answer{std::vector<symbolize::Places>(request.addresses.size()),
                  symbolize::Status::OfErrno(
                      errno, "cannot start a process to read symbols")};
  }
  std::optional<Answer> answer;
  if (Send(fileno(stream_), static_cast<char>(detail) + Encode(request)))
    answer = ReadAnswer(stream_, request.addresses.size());
  const int gap = answer ? std::fgetc(stream_) : EOF;
  if (!answer || gap == EOF) {
    Stop();
    return std::nullopt;
  }
  answer->gap = static_cast<symbolize::NameGap>(gap);
  return answer;
}

Answer IsolatedSymbolizer::Find(const Request& request, Detail detail) {
  if (std::ranges::find(deadly_, request.source) == deadly_.end()) {
    if (std::optional<Answer> answer = Ask(request, detail))
      return *std::move(answer);
    deadly_.push_back(request.source);
  }
  Answer answer =
      Ask(request, Detail::kSymbols)
          .value_or(
              Answer{std::vector<symbolize::Places>(request.addresses.size())});
  answer.problem = symbolize::Status(
      "the debug info of '" + request.source.path +
      "' crashed or stalled its reader, so only symbols are used");
  return answer;
}

void IsolatedSymbolizer::SayOnce(const std::string& remark) {
  if (!remark.empty() && said_.insert(remark).second) Say(remark);
}

}  // namespace unspool::cli
