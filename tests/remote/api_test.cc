// The remote API, with this process as the other one and libgcc as the oracle.
#include <gtest/gtest.h>
#include <link.h>
#include <pthread.h>
#include <sys/uio.h>
#include <unistd.h>
#include <unspool/remote.h>

#include <cerrno>
#include <map>
#include <memory>
#include <random>
#include <thread>
#include <vector>

#include "tests/support/library.h"
#include "tests/support/machine.h"
#include "tests/support/signals.h"
#include "tests/support/trace.h"
#include "tests/unwind/fixtures/fixtures.h"

namespace unspool::test {
namespace {

using Space = std::unique_ptr<unspool_space, void (*)(unspool_space*)>;

int ReadOwnMemory(void* /*context*/, uintptr_t address, void* out,
                  size_t size) {
  const iovec local = {out, size};
  const iovec remote = {reinterpret_cast<void*>(address), size};
  return process_vm_readv(getpid(), &local, 1, &remote, 1, 0) ==
         static_cast<ssize_t>(size);
}

// By the address of the ELF header.
std::map<uintptr_t, std::string> LoadedFiles() {
  std::map<uintptr_t, std::string> files;
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t /*size*/, void* found) {
        const char* path =
            *info->dlpi_name != 0 ? info->dlpi_name : "/proc/self/exe";
        if (access(path, R_OK) == 0)
          (*static_cast<decltype(files)*>(
              found))[AddressOf(info->dlpi_phdr) & ~uintptr_t{4095}] = path;
        return 0;
      },
      &files);
  return files;
}

uintptr_t HeaderOf(const std::string& name) {
  for (const auto& [header, path] : LoadedFiles()) {
    if (path.ends_with(name)) return header;
  }
  return 0;
}

Space MakeSpace(unspool_read_function read, bool has_files) {
  Space space(unspool_space_create(read, nullptr), unspool_space_destroy);
  for (const auto& [header, path] : LoadedFiles())
    EXPECT_EQ(unspool_space_add_module(space.get(), header,
                                       has_files ? path.c_str() : nullptr),
              0)
        << path;
  return space;
}

FullTrace Walk(const Space& space, const unspool_registers& registers,
               const unspool_stack_snapshot* snapshot) {
  FullTrace trace;
  trace.result = unspool_space_capture(space.get(), &registers, snapshot,
                                       trace.buffer.data(), kMaxFrames, 0);
  return trace;
}

class Remote : public testing::Test {
 protected:
  // Takes a sample on a thread, below a signal frame and frames of all shapes.
  // `while_stopped` runs in the handler.
  void Sample(const std::function<void()>& while_stopped = [] {}) {
    const auto take = [&](ucontext_t& context) {
      registers_ = RegistersOf(context);
      truth_.result = LibgccCaptureContext(&context, truth_.buffer.data(),
                                           kMaxFrames, 0, 0);
      stack_.resize(truth_.frames().back().sp + 64 - registers_.sp);
      ASSERT_TRUE(
          ReadOwnMemory(nullptr, registers_.sp, stack_.data(), stack_.size()));
      while_stopped();
    };
    std::thread([&] {
      Nest(kFrameShapes, [&] {
        RunInHandler([&](ucontext_t&) { RunInHandler(take, SIGUSR2); });
      });
    }).join();
    ASSERT_TRUE(truth_.complete());
  }

  unspool_stack_snapshot Snapshot(size_t size) const {
    return {registers_.sp, stack_.data(), size};
  }

  const Library library_{FixturePath("gcc_O2_nofp.so")};
  unspool_registers registers_ = {};
  std::vector<uint8_t> stack_;
  FullTrace truth_;

 private:
  void Nest(std::span<const char* const> shapes,
            const std::function<void()>& body) {
    if (shapes.empty()) return body();
    CallThrough(library_.Get<Relay>(shapes[0]),
                [&] { Nest(shapes.subspan(1), body); });
  }
};

TEST_F(Remote, CallbackAloneGivesTheFrames) {
  const Space space = MakeSpace(ReadOwnMemory, false);
  Sample([&] { EXPECT_EQ(Walk(space, registers_, nullptr), truth_); });
}

TEST_F(Remote, SnapshotAndFilesAloneGiveTheFramesOfAThreadThatIsGone) {
  Sample();
  const unspool_stack_snapshot snapshot = Snapshot(stack_.size());
  EXPECT_EQ(Walk(MakeSpace(nullptr, true), registers_, &snapshot), truth_);
}

// The live stack, which the callback could give, must not be spliced on.
TEST_F(Remote, ShortSnapshotEndsWhereItDoes) {
  const Space space = MakeSpace(ReadOwnMemory, true);
  Sample([&] {
    const size_t needed = truth_.frames().back().sp - registers_.sp;
    for (size_t size = 0; size < needed; size = size * 5 / 4 + 1) {
      const unspool_stack_snapshot snapshot = Snapshot(size);
      const FullTrace trace = Walk(space, registers_, &snapshot);
      EXPECT_EQ(trace.result.end, UNSPOOL_END_UNREADABLE_MEMORY) << size;
      EXPECT_EQ(CommonPrefix(trace.frames(), truth_.frames()),
                trace.frames().size());
    }
  });
}

TEST_F(Remote, DamagedSnapshotKeepsTheFramesBelowTheDamage) {
  Sample();
  const Space space = MakeSpace(ReadOwnMemory, true);
  std::mt19937_64 random(1);  // NOLINT(cert-*,bugprone-random-generator-seed)
  const std::vector<uint8_t> whole = stack_;
  for (int i = 0; i < 300; ++i) {
    stack_ = whole;
    const size_t depth = random() % truth_.frames().size();
    for (size_t j = 0; j < 64; ++j)
      stack_[truth_.frames()[depth].sp - registers_.sp + j] = random();
    const unspool_stack_snapshot snapshot = Snapshot(stack_.size());
    EXPECT_GT(CommonPrefix(Walk(space, registers_, &snapshot).frames(),
                           truth_.frames()),
              depth);
  }
}

TEST_F(Remote, ModulesComeAndGo) {
  Sample();
  const Space space = MakeSpace(nullptr, true);
  const unspool_stack_snapshot snapshot = Snapshot(stack_.size());
  const std::string path = FixturePath("gcc_O2_nofp.so");
  const uintptr_t header = HeaderOf("gcc_O2_nofp.so");
  EXPECT_EQ(Walk(space, registers_, &snapshot), truth_);
  EXPECT_EQ(unspool_space_add_module(space.get(), header, path.c_str()),
            EEXIST);
  EXPECT_EQ(unspool_space_remove_module(space.get(), header), 0);
  EXPECT_EQ(unspool_space_remove_module(space.get(), header), ENOENT);
  EXPECT_FALSE(Walk(space, registers_, &snapshot).complete());
  EXPECT_EQ(unspool_space_add_module(space.get(), header, path.c_str()), 0);
  EXPECT_EQ(Walk(space, registers_, &snapshot), truth_);
}

TEST_F(Remote, RefusesWrongFilesAndBadArguments) {
  const Space space(unspool_space_create(ReadOwnMemory, nullptr),
                    unspool_space_destroy);
  const uintptr_t header = HeaderOf("gcc_O2_nofp.so");
  const auto add = [&](uintptr_t address, const std::string& path) {
    return unspool_space_add_module(space.get(), address, path.c_str());
  };
  EXPECT_EQ(add(header, FixturePath("gcc_O0_fp.so")), ESTALE);
  EXPECT_EQ(add(header, "absent"), ENOENT);
  EXPECT_EQ(unspool_space_add_module(space.get(), 4096, nullptr), ENOEXEC);
  EXPECT_EQ(unspool_space_add_module(nullptr, header, nullptr), EINVAL);
  unspool_frame frame;
  EXPECT_EQ(
      unspool_space_capture(space.get(), nullptr, nullptr, &frame, 1, 0).end,
      UNSPOOL_END_INVALID_ARGUMENT);
  EXPECT_EQ(
      unspool_space_capture(nullptr, &registers_, nullptr, &frame, 1, 0).end,
      UNSPOOL_END_INVALID_ARGUMENT);
}

}  // namespace
}  // namespace unspool::test
