load("//bazel:layers.bzl", "later_layers")
load("//bazel:rules.bzl", "host_library")

package(default_visibility = later_layers("profile/format"))

genrule(
    name = "flame_graph_page",
    srcs = [
        "flame_graph.html",
        "flame_graph.js",
    ],
    outs = ["flame_graph_page.cc"],
    cmd = """(
        echo -n 'namespace unspool::profile { extern const char kFlameGraphPage[] = R"page('
        sed -e '/@SCRIPT@/{r $(location flame_graph.js)' -e 'd}' $(location flame_graph.html)
        echo ')page"; }'
    ) > $@""",
)

host_library(
    name = "format",
    srcs = glob(["*.cc"]) + ["flame_graph_page.cc"],
    hdrs = glob(["*.h"]),
    deps = [
        "//analysis:decoder",
        "//profile",
        "@unspool_system//:protozero",
        "@unspool_system//:zlib",
    ],
)
