// Readers against writers of the registry and of the merged table. CI also runs
// this under ThreadSanitizer.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <thread>

#include "tests/faults/scene.h"
#include "tests/support/isolation.h"
#include "tests/unwind/fixtures/fixtures.h"

namespace unspool::test {
namespace {

// Two threads capture for as long as `write` runs on two others.
void ExpectRightDuring(const Scene& scene,
                       const std::function<void(int writer)>& write) {
  std::atomic<int> writing = 2;
  std::atomic<int> reading = 0;
  std::atomic<int> wrong = 0;
  std::vector<std::thread> threads;
  for (int i = 0; i < 2; ++i) {
    threads.emplace_back([&] {
      scene.Enter([&] {
        for (++reading; writing > 0 && wrong == 0;)
          wrong += !Scene::IsRight(TraceFromHere());
      });
    });
    threads.emplace_back([&, i] {
      while (reading < 2) std::this_thread::yield();
      write(i);
      --writing;
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(wrong, 0);
}

TEST(Publication, OfJitCode) {
  const Scene scene;
  const CodeHeap heap(1 << 16);
  ExpectRightDuring(scene, [&](int writer) {
    for (int round = 0; round < 10; ++round) {
      std::vector<unspool_jit_handle> handles(200);
      for (size_t i = 0; i < handles.size(); ++i) {
        uint8_t* const place = heap.at((2 * i + writer) * 64);
        const GeneratedLink link(place, UNSPOOL_JIT_UNWIND_STEPS, 16);
        const unspool_jit_code code = link.Describe("other");
        EXPECT_EQ(unspool_jit_register(&code, &handles[i]), UNSPOOL_JIT_OK);
        EXPECT_EQ(unspool_jit_move(handles[i], place + 32), UNSPOOL_JIT_OK);
        EXPECT_EQ(scene.Replace(), UNSPOOL_JIT_OK);
      }
      for (const unspool_jit_handle handle : handles)
        EXPECT_EQ(unspool_jit_unregister(handle), UNSPOOL_JIT_OK);
    }
  });
}

TEST(Publication, OfTables) {
  const Scene scene;
  ExpectRightDuring(scene, [](int writer) {
    for (int round = 0; round < 40; ++round) {
      const Library library(FixturePath(
          (round + writer) % 2 == 0 ? "twin_256_sha1.so" : "twin_512_sha1.so"));
      EXPECT_EQ(unspool_prepare(), 0);
      CallThrough(library.Get<Relay>("Plain"), [] {
        Comparison seen;
        seen.Capture();
        EXPECT_TRUE(seen.Agrees()) << seen;
      });
    }
  });
}

}  // namespace
}  // namespace unspool::test
