// --debuginfod, against elfutils' own server.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/support/command.h"

namespace unspool::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

// The server has the debug file of "app", which is stripped and crashes, and
// not that of "other". It cannot be told to listen on loopback alone, so all
// runs in a network that has nothing else.
std::string WithServer(const std::string& script) {
  const std::string folder = MakeFolder();
  WriteFile(
      folder + "/app.c",
      R"(static void Crash(long n) { for (volatile long i = 0; i < n; ++i) {} *(volatile int*)0 = 0; }
    int main(void) { Crash(100000000); })");
  WriteFile(folder + "/script", "unspool=" + UnspoolPath() + R"(
    ulimit -c 0
    ip link set lo up
    mkdir served
    gcc -g app.c -o app; gcc -s -O1 app.c -o other
    objcopy --only-keep-debug app served/app.debug
    address=$(nm app | awk '$3 == "Crash" { print $1 }')
    strip app
    env -u DEBUGINFOD_URLS debuginfod -d :memory: -p 8002 -F served >server.log 2>&1 &
    server=$!
    trap 'kill $server 2>/dev/null || true' EXIT
    export DEBUGINFOD_URLS=http://127.0.0.1:8002 DEBUGINFOD_CACHE_PATH=$PWD/cache no_proxy=127.0.0.1
    id=$(readelf -n app | awk '/Build ID/ { print $3 }')
    for _ in {1..400}; do curl -sfo /dev/null $DEBUGINFOD_URLS/buildid/$id/debuginfo && break; sleep 0.05; done
    )" + script);
  return Shell(folder, "unshare --map-root-user --net bash -e script 2>&1");
}

TEST(Debuginfod, IsAskedOnceAndThenTheCacheServes) {
  const std::string place = "Crash\napp.c:1\n";
  EXPECT_EQ(WithServer(R"(
    $unspool symbolize --debuginfod -sfe app $address
    kill $server; wait $server || true
    $unspool symbolize --debuginfod -sfe app $address)"),
            "unspool: downloading the debug file of 'app'\n" + place + place);
}

TEST(Debuginfod, IsNeverAskedUnbiddenOrInACrash) {
  EXPECT_THAT(
      WithServer(R"(
    $unspool symbolize -fe app $address
    $unspool run -- ./app || true
    $unspool record -o a.folded -- ./app || true
    [[ ! -e cache ]])"),
      AllOf(Not(HasSubstr("Crash at")),
            HasSubstr("app' is stripped, and its debug file was not found"),
            HasSubstr("use --debuginfod")));
}

TEST(Debuginfod, CompletesAReportAndNamesAProfile) {
  EXPECT_THAT(WithServer(R"(
    $unspool run -- ./app 2>report || true
    $unspool symbolize --debuginfod report
    rm -r cache
    $unspool record --debuginfod -o a.folded -- ./app || true
    cat a.folded)"),
              AllOf(HasSubstr("Crash at "), HasSubstr(";main;Crash ")));
}

TEST(Debuginfod, SaysWhyItHasNothing) {
  EXPECT_THAT(
      WithServer(R"(
    $unspool symbolize --debuginfod -e other 0
    kill $server; wait $server || true
    $unspool symbolize --debuginfod -e app 0
    DEBUGINFOD_URLS= $unspool symbolize --debuginfod -e app 0 || echo status $?)"),
      AllOf(HasSubstr("no debuginfod server has the debug file of 'other'"),
            HasSubstr(
                "cannot download the debug file of 'app': Connection refused"),
            HasSubstr("in DEBUGINFOD_URLS\nstatus 2")));
}

}  // namespace
}  // namespace unspool::test
