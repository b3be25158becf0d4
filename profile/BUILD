load("//bazel:rules.bzl", "host_library")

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

# What becomes of samples outside the program: profiles, and their formats.
host_library(
    name = "profile",
    srcs = glob(["*.cc"]) + ["flame_graph_page.cc"],
    hdrs = glob(["*.h"]),
    visibility = [
        "//bench:__subpackages__",
        "//cli:__subpackages__",
        "//fuzz:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//cfi:decoder",
        "//jitreg:perf_map",
        "//profile/sampler:protocol",
        "//symbolize",
        "@unspool_system//:protozero",
        "@unspool_system//:zlib",
    ],
)
