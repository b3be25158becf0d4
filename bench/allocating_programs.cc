#include "bench/allocating_programs.h"

#include "tests/support/command.h"

namespace unspool::bench {

std::vector<Program> AllocatingPrograms(const std::string& folder) {
  test::WriteFile(folder + "/a.cc",
                  "#include <map>\n"
                  "int Count(std::map<int, int>& m) { return m[1] + m[2]; }\n");
  std::string compiler = test::Shell(".", "g++ -print-prog-name=cc1plus");
  compiler.pop_back();
  test::Shell(folder, "g++ -E a.cc -o a.ii");
  return {
      {"python3",
       {"/usr/bin/python3", "-c",
        "import ast, inspect, json, argparse\n"
        "tree = ast.parse(inspect.getsource(argparse))\n"
        "json.loads(json.dumps([ast.dump(node) for node in tree.body]))"}},
      {"sqlite3",
       {"sqlite3", ":memory:",
        "create table t(a, b); create index by_b on t(b);"
        "with recursive n(i) as (select 1 union all select i + 1 from n where "
        "i < 30000) insert into t select i, hex(i * 7919) from n;"
        "select count(distinct upper(b) || a % 100) from t"}},
      {"cc1plus",
       {compiler, "-quiet", "-fpreprocessed", "-O2", folder + "/a.ii", "-o",
        "/dev/null"}}};
}

}  // namespace unspool::bench
