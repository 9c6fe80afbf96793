# AArch64 Linux, under QEMU.

install() {
    host_pip install --upgrade --target "$home/lib/python$version/site-packages" \
        --only-binary :all: --platform=manylinux_2_{17..34}_aarch64 \
        --platform manylinux2014_aarch64 "$@"
}

create() {
    CONDA_SUBDIR=linux-aarch64 create_python "$home" "python=$version"
    install "${requirements[@]}"
    # Python takes this script for its own executable, so its subprocesses are emulated too.
    cat >"$home/bin/python-emulated" <<'END'
#!/bin/sh
exec qemu-aarch64 -L /usr/aarch64-linux-gnu -cpu neoverse-n1 -0 "$0" "${0%-emulated}" "$@"
END
    chmod +x "$home/bin/python-emulated"
}

run_tests() {
    install --no-deps "$wheel"
    "$home/bin/python-emulated" -m pytest -n auto --dist loadgroup tests/platforms
}
