// A small server with a thread pool, in which one request throws. It knows
// nothing of unspool, and is for unspool run.
#include <condition_variable>
#include <deque>
#include <future>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace shop {

class ThreadPool {
 public:
  explicit ThreadPool(int size) {
    while (size-- > 0) std::thread([this] { Serve(); }).detach();
  }

  template <typename Job>
  std::future<long> Submit(Job job) {
    const std::scoped_lock lock(mutex_);
    has_job_.notify_one();
    return jobs_.emplace_back(job).get_future();
  }

 private:
  void Serve() {
    while (true) TakeJob()();
  }

  std::packaged_task<long()> TakeJob() {
    std::unique_lock lock(mutex_);
    has_job_.wait(lock, [this] { return !jobs_.empty(); });
    std::packaged_task<long()> job = std::move(jobs_.front());
    jobs_.pop_front();
    return job;
  }

  std::mutex mutex_;
  std::condition_variable has_job_;
  std::deque<std::packaged_task<long()>> jobs_;
};

template <typename Prices, typename Items>
long Total(const Prices& prices, const Items& items) {
  long total = 0;
  for (const auto& item : items) total += prices.at(item);
  return total;
}

}  // namespace shop

int main() {  // NOLINT(bugprone-exception-escape)
  const std::map<std::string, long> prices = {{"tea", 3}, {"cake", 5}};
  const std::vector<std::string> order = {"tea", "scone"};
  shop::ThreadPool pool(200);
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  auto total = pool.Submit([&] { return shop::Total(prices, order); });
  return static_cast<int>(total.get());
}
