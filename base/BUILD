load("//bazel:rules.bzl", "core_library")

package(default_visibility = ["//:__subpackages__"])

core_library(
    name = "base",
    srcs = glob(
        ["*.cc"],
        exclude = ["demangle.cc"],
    ),
    hdrs = glob([
        "*.h",
        "x86_64/*.h",
    ]),
    # Libraries other than the core take a few files, and none with state.
    joined = False,
    linkopts = ["-pthread"],
    deps = ["//include"],
)

core_library(
    name = "demangle",
    srcs = [
        "demangle.cc",
        "gcc_demangler.pic.o",
    ],
    deps = [":base"],
)

# Linking all of libsupc++ would give programs a second C++ runtime.
genrule(
    name = "gcc_demangler",
    outs = ["gcc_demangler.pic.o"],
    cmd = " && ".join([
        "$(AR) p $$($(CC) -print-file-name=libsupc++.a) cp-demangle.o > $@",
        # A static program has the original too.
        "$(OBJCOPY) --redefine-sym=__gcclibcxx_demangle_callback=UnspoolGccDemangle $@",
        "$(OBJCOPY) --keep-global-symbol=UnspoolGccDemangle $@",
    ]),
    toolchains = ["@bazel_tools//tools/cpp:current_cc_toolchain"],
)
