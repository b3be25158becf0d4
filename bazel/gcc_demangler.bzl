"""Takes GCC's demangler out of libsupc++.a, all of which would give programs a second C++ runtime."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain")

def _gcc_demangler_impl(ctx):
    toolchain = find_cpp_toolchain(ctx)
    ctx.actions.run_shell(
        inputs = toolchain.all_files,
        outputs = [ctx.outputs.out],
        arguments = [toolchain.compiler_executable, toolchain.ar_executable, toolchain.objcopy_executable, ctx.outputs.out.path],
        command = " && ".join([
            '"$2" p "$("$1" -print-file-name=libsupc++.a)" cp-demangle.o > "$4"',
            # A static program has the original too.
            '"$3" --redefine-sym=__gcclibcxx_demangle_callback=UnspoolGccDemangle "$4"',
            '"$3" --keep-global-symbol=UnspoolGccDemangle "$4"',
        ]),
        mnemonic = "ExtractDemangler",
        use_default_shell_env = True,
    )

gcc_demangler = rule(
    implementation = _gcc_demangler_impl,
    attrs = {
        "out": attr.output(mandatory = True),
        "_cc_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
    },
    toolchains = ["@bazel_tools//tools/cpp:toolchain_type"],
)
