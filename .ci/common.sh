# shellcheck shell=bash disable=SC2034
# Where .ci/install puts the tools that the other scripts use.
tools=${FRAMEWARP_TOOLS:-$HOME/.cache/framewarp-tools}
cross_rust=$tools/rust-aarch64
guest_kernel=$tools/vmlinuz

# Runs cargo for aarch64. That compiler is another release, so it gets its own build folder.
cargo_aarch64() {
    PATH=$cross_rust/bin:$PATH \
        CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-target}/cross \
        CARGO_BUILD_TARGET=aarch64-unknown-linux-gnu \
        CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc \
        CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER="qemu-aarch64 -L /usr/aarch64-linux-gnu" \
        cargo "$@"
}
