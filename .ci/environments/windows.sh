# Windows on x86-64, under Wine.

export WINEPREFIX=$home/wine WINEDEBUG=-all WINEDLLOVERRIDES="mscoree=;mshtml=;winedbg.exe="
export WINEPATH="Z:${home//\//\\}\\Library\\bin" LC_ALL=C.UTF-8
trap 'wineserver -k || true' EXIT

install() {
    host_pip install --upgrade --target "$home/Lib/site-packages" \
        --only-binary :all: --platform win_amd64 "$@"
}

create() {
    CONDA_SUBDIR=win-64 create_python "$home" "python=$version"
    install "${requirements[@]}" colorama # pip reads environment markers as on Linux.
    wineboot -i
    wine winecfg -v win10
    # Wine 8 lacks bcryptprimitives.dll, which cryptography needs, and the WMI that `platform` asks.
    printf 'LIBRARY bcryptprimitives.dll\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n' \
        >"$scratch/forward.def"
    x86_64-w64-mingw32-as -o "$scratch/empty.o" /dev/null
    x86_64-w64-mingw32-ld -shared -e 0 "$scratch/empty.o" "$scratch/forward.def" \
        -o "$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll"
    rm "$home/DLLs/_wmi.pyd"
}

run_tests() {
    install --no-deps "$wheel"
    SM9_CACHE_DIR=Z:$SM9_CACHE_DIR wine "$home/python.exe" -m pytest tests/platforms
}
