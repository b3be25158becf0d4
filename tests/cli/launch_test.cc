// How run and record stand in for a program: signals, descriptors and status.
#include <fcntl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <poll.h>
#include <sys/file.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "tests/support/command.h"
#include "tests/support/process.h"

namespace unspool::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::IsEmpty;

// Reaching this means failure, so it costs a passing test nothing.
constexpr int kPatienceMs = 20'000;

bool Eventually(const std::function<bool()>& condition) {
  for (int waited = 0; waited < kPatienceMs && !condition(); ++waited)
    poll(nullptr, 0, 1);
  return condition();
}

std::string ProcPath(pid_t pid, const std::string& name) {
  return "/proc/" + std::to_string(pid) + "/" + name;
}

// The fields of /proc/PID/stat that follow the name. Empty if it is gone.
std::istringstream StatOf(pid_t pid) {
  std::string line;
  std::getline(std::ifstream(ProcPath(pid, "stat")), line);
  return std::istringstream(line.substr(line.rfind(')') + 1));
}

char StateOf(pid_t pid) {
  char state = 'X';
  StatOf(pid) >> state;
  return state;
}

bool HasHungUp(int descriptor) {
  pollfd end = {descriptor, 0, 0};
  return poll(&end, 1, kPatienceMs) == 1;
}

// The command with the obedient program, in a session of its own.
class Launcher : public testing::TestWithParam<const char*> {
 protected:
  void TearDown() override {
    if (launcher_ != 0) {
      kill(launcher_, SIGKILL);
      Finish();
    }
    close(std::exchange(output_, -1));
  }

  // `prepare` runs in the new process.
  void Start(
      const char* order = "", const std::function<void()>& prepare = [] {}) {
    const std::string unspool = UnspoolPath();
    const std::string program = AbsolutePath("tests/cli/obedient");
    int ends[2];
    ASSERT_EQ(pipe2(ends, O_CLOEXEC), 0);
    launcher_ = StartChild([&] {
      setsid();
      dup2(ends[1], STDOUT_FILENO);
      fs::current_path(folder_);
      prepare();
      return execl(unspool.c_str(), "unspool", GetParam(), "--",
                   program.c_str(), order, nullptr);
    });
    close(ends[1]);
    output_ = ends[0];
    program_ = NextNumber();
    // kill would take 0 for our own group.
    if (program_ <= 0) throw std::runtime_error("the program did not start");
  }

  // 0 if the program prints nothing more.
  int NextNumber() const {
    int number = 0;
    pollfd source = {output_, POLLIN, 0};
    for (char digit; poll(&source, 1, kPatienceMs) == 1 &&
                     read(output_, &digit, 1) == 1 && digit != '\n';)
      number = 10 * number + (digit - '0');
    return number;
  }

  // Pending signals are taken in the order of their numbers. So a high one
  // reaches the program after all that the launcher is going to pass on.
  std::vector<int> FurtherSignals() const {
    const int last = SIGRTMIN + 5;
    kill(launcher_, last);
    std::vector<int> signals;
    for (int signal; (signal = NextNumber()) != last;) {
      signals.push_back(signal);
      if (signal == 0) break;
    }
    return signals;
  }

  // The launcher is stopped until the program has taken its copy. Otherwise the
  // kernel might merge a second one with that, and hide it.
  void ExpectOnce(int signal, const std::function<void()>& send) const {
    kill(launcher_, SIGSTOP);
    ASSERT_TRUE(Eventually([&] { return StateOf(launcher_) == 'T'; }));
    send();
    EXPECT_EQ(NextNumber(), signal);
    kill(launcher_, SIGCONT);
    EXPECT_THAT(FurtherSignals(), ElementsAre(SIGCONT));
  }

  // With the program.
  std::vector<pid_t> Children() const {
    std::vector<pid_t> children;
    for (const auto& entry : fs::directory_iterator("/proc")) {
      pid_t pid = 0;
      std::istringstream(entry.path().filename()) >> pid;
      char state = 0;
      pid_t parent = 0;
      StatOf(pid) >> state >> parent;
      if (parent == launcher_) children.push_back(pid);
    }
    return children;
  }

  void SignalChildrenButProgram(int signal) const {
    for (const pid_t child : Children()) {
      if (child != program_) kill(child, signal);
    }
  }

  std::string Finish() { return WaitFor(std::exchange(launcher_, 0)); }

  const std::string folder_ = fs::canonical(MakeFolder());
  pid_t launcher_ = 0;
  pid_t program_ = 0;
  int output_ = -1;
};

INSTANTIATE_TEST_SUITE_P(Both, Launcher, testing::Values("run", "record"),
                         [](const auto& each) { return each.param; });

TEST_P(Launcher, ASignalToTheGroupArrivesOnce) {
  Start();
  for (const int signal : {SIGTERM, SIGHUP, SIGTERM, SIGRTMIN + 4})
    ExpectOnce(signal, [&] { killpg(launcher_, signal); });
  killpg(launcher_, SIGCONT);
  EXPECT_THAT(FurtherSignals(), ElementsAre(SIGCONT));
}

TEST_P(Launcher, ASignalToItAloneIsPassedOnEvenAfterOthersToTheGroup) {
  Start();
  for (const int signal : {SIGTERM, SIGRTMIN + 4}) {
    // A standard signal is pending once in the launcher, whatever others count.
    ExpectOnce(signal, [&] {
      killpg(launcher_, signal);
      EXPECT_EQ(NextNumber(), signal);
      killpg(launcher_, signal);
    });
    kill(launcher_, signal);
    EXPECT_THAT(FurtherSignals(), ElementsAre(signal));
  }
}

TEST_P(Launcher, RealTimeSignalsKeepTheirCount) {
  Start();
  for (int i = 0; i < 100; ++i)
    kill(i % 2 == 0 ? launcher_ : -launcher_, SIGRTMIN + 4);
  EXPECT_EQ(FurtherSignals(), std::vector<int>(100, SIGRTMIN + 4));
}

TEST_P(Launcher, AProgramThatLeftTheGroupStillGetsItsSignals) {
  Start("leave-group");
  for (const pid_t target : {-launcher_, launcher_}) {
    kill(target, SIGTERM);
    EXPECT_THAT(FurtherSignals(), ElementsAre(SIGTERM));
  }
}

// As systemd stops a service.
TEST_P(Launcher, ASignalToEachProcessArrivesOnce) {
  for (const char* order : {"", "leave-group"}) {
    Start(order);
    ExpectOnce(SIGTERM, [&] {
      kill(launcher_, SIGTERM);
      for (const pid_t child : Children()) kill(child, SIGTERM);
    });
    TearDown();
  }
}

// As kill $(pidof unspool) does.
TEST_P(Launcher, ASignalToEachProcessOfTheCommandIsPassedOn) {
  Start();
  for (const pid_t child : Children()) {
    if (fs::equivalent(ProcPath(child, "exe"), UnspoolPath()))
      kill(child, SIGTERM);
  }
  kill(launcher_, SIGTERM);
  EXPECT_THAT(FurtherSignals(), ElementsAre(SIGTERM));
}

TEST_P(Launcher, PassesSignalsOnWithItsWitnessesStoppedOrDead) {
  Start();
  for (const int fate : {SIGSTOP, SIGKILL}) {
    SignalChildrenButProgram(fate);
    kill(launcher_, SIGTERM);
    EXPECT_THAT(FurtherSignals(), ElementsAre(SIGTERM));
  }
}

TEST_P(Launcher, ControlCArrivesOnce) {
  const int terminal = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
  ASSERT_EQ(unlockpt(terminal), 0);
  const auto type = [&] { EXPECT_EQ(write(terminal, "\3", 1), 1); };
  const auto attach = [&] {
    dup2(open(ptsname(terminal), O_RDWR), STDERR_FILENO);
  };
  Start("", attach);
  ExpectOnce(SIGINT, type);
  close(terminal);
}

TEST_P(Launcher, GivesTheStatusOfASignalAndLeavesNoProcess) {
  Start();
  const std::vector<pid_t> children = Children();
  killpg(launcher_, SIGUSR2);
  EXPECT_EQ(Finish(), ExitedWith(128 + SIGUSR2));
  for (const pid_t child : children) EXPECT_EQ(StateOf(child), 'X');
}

TEST_P(Launcher, LeavesNoProcessWhenItIsKilled) {
  Start();
  const std::vector<pid_t> children = Children();
  kill(launcher_, SIGKILL);
  for (const pid_t child : children) {
    EXPECT_TRUE(Eventually(
        [&] { return StateOf(child) == 'X' || StateOf(child) == 'Z'; }));
  }
}

TEST_P(Launcher, HoldsNoPipeOrLockOfTheProgram) {
  int input[2];
  int extra[2];
  ASSERT_EQ(pipe2(input, O_CLOEXEC), 0);
  ASSERT_EQ(pipe2(extra, O_CLOEXEC), 0);
  const std::string path = folder_ + "/lock";
  WriteFile(path, "");
  Start("let-go", [&] {
    dup2(input[0], STDIN_FILENO);
    dup2(extra[1], 77);
    flock(open(path.c_str(), O_RDONLY), LOCK_EX);
  });
  close(input[0]);
  close(extra[1]);
  EXPECT_TRUE(HasHungUp(input[1]));
  EXPECT_TRUE(HasHungUp(extra[0]));
  const int lock = open(path.c_str(), O_RDONLY);
  EXPECT_EQ(flock(lock, LOCK_EX | LOCK_NB), 0);
  EXPECT_THAT(FurtherSignals(), IsEmpty());
  for (const int descriptor : {input[1], extra[0], lock}) close(descriptor);
}

// record needs both, for its summary and its file.
class SilentLauncher : public Launcher {};
INSTANTIATE_TEST_SUITE_P(Run, SilentLauncher, testing::Values("run"));

TEST_P(SilentLauncher, HoldsNeitherStandardErrorNorTheDirectory) {
  int errors[2];
  ASSERT_EQ(pipe2(errors, O_CLOEXEC), 0);
  Start("let-go", [&] { dup2(errors[1], STDERR_FILENO); });
  close(errors[1]);
  EXPECT_TRUE(HasHungUp(errors[0]));
  close(errors[0]);
  EXPECT_THAT(FurtherSignals(), IsEmpty());
  std::vector<pid_t> processes = Children();
  processes.push_back(launcher_);
  for (const pid_t pid : processes)
    EXPECT_EQ(fs::read_symlink(ProcPath(pid, "cwd")), "/");
}

}  // namespace
}  // namespace unspool::test
