// Real servers, which fork workers and live by signals. They listen on sockets
// in the test's own folder.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <map>
#include <sstream>

#include "tests/interpose/preload/hosts.h"
#include "tests/profile/recording.h"

namespace unspool::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

// PostgreSQL refuses to run as root, and another user cannot enter the test's
// own folder.
class Server : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_NE(mkdtemp(folder_.data()), nullptr);
    const std::string servers = ToolPath("servers");
    if (servers.empty())
      GTEST_SKIP() << "on Debian 12, ./dev test unpacks the servers";
    Shell(folder_, "cp -rL " + AbsolutePath("cli/tree") + " tree; tar -C " +
                       servers +
                       " --exclude={locale,man,doc} -c usr | tar -x; chmod -R "
                       "a+rX .; chmod 777 .");
  }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  // `script` starts its server in the background with $launcher.
  std::string Serve(const std::string& launcher, const std::string& script,
                    bool keeps_root = false) {
    std::vector<std::string> user;
    if (geteuid() == 0 && !keeps_root)
      user = {"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"};
    const Outcome outcome = RunUnder(user,
                                     {"bash", "-ec", R"(cd $0
      trap 'kill $(jobs -p) 2>/dev/null || true' EXIT
      await() { for _ in {1..400}; do "$@" >/dev/null 2>&1 && return; sleep 0.05; done; false; }
      launcher=")" + launcher + "\"\n" + script,
                                      folder_},
                                     {"TMPDIR=" + folder_});
    EXPECT_EQ(outcome.status, 0) << outcome.errors << Log();
    return outcome.output;
  }

  std::string Log() const { return ReadFile(folder_ + "/log"); }

  // In the profiles of all its processes.
  void ExpectSamplesIn(const std::string& function) const {
    double weight = 0;
    for (const auto& entry : std::filesystem::directory_iterator(folder_)) {
      if (!entry.path().string().ends_with(".pb.gz")) continue;
      const Recorded recorded(entry.path());
      weight += recorded.WeightOf(function);
      if (recorded.profile.TotalCount() > 100) {
        EXPECT_GE(recorded.CompleteShare(), 99) << entry.path();
      }
    }
    EXPECT_GT(weight, 5e6) << Log();
  }

  // Both attach to the processes in $servers, of which the first has started
  // the others.
  static std::string WhileSampled(const std::string& load,
                                  const std::string& flags = "",
                                  const std::string& event = "cpu-clock:u") {
    return "\ntree/bin/unspool record -F 3989 -p ${servers%%,*} " + flags +
           R"sh( 2>>log & ours=$!
      mkfifo control done
      perf record -qN --no-bpf-event -F 4001 -D -1 --control fifo:control,done -p $servers -e )sh" +
           event + R"sh( 2>/dev/null & theirs=$!
      await grep 'sampling process' log
      echo enable >control; read -r _ <done
      )sh" +
           load + R"sh( >/dev/null 2>&1
      kill $ours $theirs; wait $ours; wait $theirs || true
      perf report -q --sort dso 2>/dev/null
    )sh";
  }

  // `report` has a line for each module, with its share of the weight.
  void ExpectSharesOf(const std::string& report) const {
    const Recorded recorded(folder_ + "/unspool.pb.gz");
    const profile::Profile& profile = recorded.profile;
    std::map<std::string, double> shares;
    for (const profile::Sample& sample : profile.samples) {
      if (const auto mapping = profile.locations[sample.locations[0]].mapping)
        shares[std::filesystem::path(profile.mappings[*mapping].path)
                   .filename()] += 100.0 * static_cast<double>(sample.weight) /
                                   static_cast<double>(profile.TotalWeight());
    }
    std::istringstream lines(report);
    double compared = 0;
    double share = 0;
    for (std::string percent, module; lines >> share >> percent >> module;) {
      compared += share;
      std::cout << module << ": " << shares[module] << "%, by perf " << share
                << "%\n";
      EXPECT_NEAR(shares[module], share, 3) << module << Log();
    }
    std::cout << recorded.CompleteShare() << "% complete\n";
    EXPECT_GT(compared, 95) << report;
    EXPECT_GE(recorded.CompleteShare(), 99) << Log();
  }

  static constexpr char kRun[] = "tree/bin/unspool run --no-lines --";
  static constexpr char kRecord[] = "tree/bin/unspool record -F 2000 --";
  std::string folder_ = "/tmp/unspool-XXXXXX";
};

TEST_F(Server, PostgreSql) {
  const std::string script = R"sh(
    PATH=$(echo $PWD/usr/lib/postgresql/*/bin):$PATH
    export PGHOST=$PWD PGDATABASE=postgres
    [[ -d data ]] || initdb --no-sync --no-locale data >/dev/null
    $launcher postgres -D data -k $PWD -h '' -F 2>log &
    await pg_isready
    pgbench --initialize --quiet 2>/dev/null
    pgbench --connect --client=2 --transactions=10 2>&1 | grep 'actually processed'
    psql -qAt -c 'SET jit_above_cost = 0' -c 'SELECT sum(aid % 7) FROM pgbench_accounts'
    psql -qAt -c 'SET statement_timeout = 20' -c 'SELECT pg_sleep(10)' 2>&1 || true
    echo 'SELECT pg_backend_pid() AS pid \gset
      \setenv BACKEND :pid
      \! kill -SEGV $BACKEND' | psql -qAt
    await grep 'terminated by signal 11' log
    await grep 'reinitializing' log
    await psql -c ''
    psql -qAt -c 'SELECT count(*) FROM pgbench_history'
    kill -INT $!; wait $!)sh";
  const std::string alone = Serve("", script);
  EXPECT_THAT(alone, AllOf(HasSubstr("20/20"), HasSubstr("timeout")));
  EXPECT_EQ(Serve(kRun, script), alone);
  EXPECT_THAT(Log(),
              AllOf(HasSubstr("PostgresMain"), HasSubstr("End of report")));
  EXPECT_EQ(Serve(kRecord, script), alone);
  ExpectSamplesIn("PostgresMain");
  ExpectSharesOf(Serve(
      "",
      R"sh(
    PATH=$(echo $PWD/usr/lib/postgresql/*/bin):$PATH
    export PGHOST=$PWD PGDATABASE=postgres
    postgres -D data -k $PWD -h '' -F 2>log & servers=$!
    await pg_isready
    echo 'SELECT count(DISTINCT md5(aid::text)) FROM pgbench_accounts' >query)sh" +
          WhileSampled(
              "pgbench --no-vacuum --connect --transactions=20 --file=query") +
          "kill -INT $servers; wait $servers"));
}

TEST_F(Server, Nginx) {
  WriteFile(folder_ + "/nginx.conf", R"(
    daemon off; pid pid; error_log log notice; worker_processes 2; events {}
    http {
      access_log off; gzip on; gzip_comp_level 9; aio threads;
      client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
      server { listen unix:socket; root .; }
    })");
  const std::string script = R"sh(
    seq 100000 >index.html; : >log
    $launcher usr/sbin/nginx -p $PWD -c nginx.conf -e log 2>>log &
    get() { curl -sf --compressed --unix-socket socket http://localhost/; }
    await get
    for _ in 1 2 3; do get | cksum; done
    kill -HUP $!
    await grep 'exited with code 0' log
    kill -SEGV $(sed -n 's/.*start worker process \([0-9]\)/\1/p' log | tail -1)
    await grep 'exited on signal 11' log
    get | cksum
    kill -QUIT $!; wait $!
    grep -c reconfiguring log)sh";
  const std::string alone = Serve("", script);
  EXPECT_THAT(alone, HasSubstr(" 588895\n"));
  EXPECT_EQ(Serve(kRun, script), alone);
  EXPECT_THAT(Log(), AllOf(HasSubstr("ngx_master_process_cycle"),
                           HasSubstr("End of report")));
  EXPECT_EQ(Serve(kRecord, script), alone);
  EXPECT_THAT(Log(), Not(HasSubstr("unknown")));
  ExpectSamplesIn("deflate");
  ExpectSharesOf(
      Serve("", R"sh(
    usr/sbin/nginx -p $PWD -c nginx.conf -e log 2>>log &
    get() { curl -sf --compressed --unix-socket socket "http://localhost/?[1-$1]"; }
    await get 1
    servers=$(echo $! $(cat /proc/$!/task/$!/children) | tr ' ' ,))sh" +
                    WhileSampled("get 20") +
                    "kill -QUIT ${servers%%,*}; wait ${servers%%,*}"));
}

TEST_F(Server, RedisWithItsTimeInTheKernel) {
  if (RunUnspool(
          {"record", "--kernel", "-o", folder_ + "/unspool.pb.gz", "true"})
          .status != 0)
    GTEST_SKIP() << "the kernel may not be sampled here";
  ExpectSharesOf(Serve(
      "",
      R"sh(
    (exec -a redis-server redis-check-rdb --port 0 --unixsocket socket --save '' >log) & servers=$!
    # Each switch of context restarts both samplers' timers, one after the other, which skews them.
    chrt --batch --pid 0 $servers
    await redis-cli -s socket ping)sh" +
          WhileSampled(
              "chrt --batch 0 redis-benchmark -s socket -t set,get -n 200000",
              "--kernel", "cpu-clock"),
      true));
  EXPECT_GT(Recorded(folder_ + "/unspool.pb.gz").ShareOf("do_syscall_64"), 30);
}

}  // namespace
}  // namespace unspool::test
