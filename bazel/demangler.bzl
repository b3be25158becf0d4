"""Runs extract_demangler.sh."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain")

def _demangler_impl(ctx):
    toolchain = find_cpp_toolchain(ctx)
    ctx.actions.run(
        executable = ctx.file._script,
        inputs = depset(ctx.files.llvm_archive, transitive = [toolchain.all_files]),
        outputs = [ctx.outputs.out],
        arguments = [ctx.outputs.out.path, toolchain.compiler_executable, toolchain.ar_executable, toolchain.objcopy_executable] +
                    [archive.path for archive in ctx.files.llvm_archive],
        mnemonic = "ExtractDemangler",
        use_default_shell_env = True,
    )

demangler = rule(
    implementation = _demangler_impl,
    attrs = {
        "llvm_archive": attr.label(allow_files = True),
        "_script": attr.label(default = "//bazel:extract_demangler.sh", allow_single_file = True),
        "out": attr.output(mandatory = True),
        "_cc_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
    },
    toolchains = ["@bazel_tools//tools/cpp:toolchain_type"],
)
