# The oldest Python and the oldest dependencies that pyproject.toml allows.

create() {
    create_python "$home" "python=$(grep -oP '^requires-python = ">=\K[0-9.]+' pyproject.toml)" pip
    grep -oP '"\K[\w-]+>=[0-9.]+' pyproject.toml | sed 's/>=/==/' >"$home/floors.txt"
    "$home/bin/python" -m pip install --constraint "$home/floors.txt" "${requirements[@]}"
}

run_tests() {
    "$home/bin/python" -m pip install --force-reinstall --no-deps "$wheel"
    # The benchmarks and the GPU's tests need packages that this environment does not have.
    "$home/bin/python" -m pytest -n auto --ignore tests/benchmarks --ignore tests/engines/cuda
}
