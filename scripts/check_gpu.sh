#!/usr/bin/env bash
# Run the GPU tests and then the GPU benchmarks, for at most 10 minutes in all.
# Usage: scripts/check_gpu.sh DATA [DEVICE]
set -euo pipefail
FER_TEST_DATA="$(cd "${1:?name the folder of development data}" && pwd)"
export FER_TEST_DATA
device="${2:-cuda:0}" # one GPU, as the baselines have
cd "$(dirname "$0")/.."

within_the_limit() {
    local left=$((590 - SECONDS)) status=124
    if ((left > 0)); then
        timeout --kill-after=5 "$left" "$@" && return || status=$?
    fi
    ((status != 124)) || echo "no time was left to finish: $*" >&2
    failed=1
}

# Without a GPU the tests would skip, and so pass.
python -c "import torch; print(torch.cuda.get_device_name('$device'), 'torch', torch.__version__)"
failed=0
within_the_limit python -m pytest -q tests/gpu
for row in ststnet-loso resnet18 fusion-frozen fusion-fine-tuned; do
    within_the_limit python scripts/benchmark.py --device "$device" "$row"
done
exit "$failed"
