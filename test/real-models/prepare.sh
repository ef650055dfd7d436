#!/usr/bin/env bash
# Installs llama.cpp and Ollama, and makes the tested models' weights, in .cache/models. It needs micromamba.
# It exits with 75 if the weights cannot be downloaded.
set -euo pipefail
home="$(cd "$(dirname "$0")/../.." && pwd)/.cache/models"
mkdir -p "$home"
cd "$home"

# Each has an environment of its own: both ship libggml, and Ollama crashes on llama.cpp's.
install() { [ -e "$1/conda-meta/done" ] || { micromamba create -y -q -p "$home/$1" -c conda-forge "${@:2}" && touch "$1/conda-meta/done"; }; }
install llama.cpp 'llama.cpp=*=cpu*'
install ollama 'ollama=*=cpu*'

convert() {
  local name=$1 repository=$2 type=$3
  [ -e "$name.gguf" ] && return
  # Later builds of llama.cpp come without their converter.
  install converter llama.cpp=8646 pytorch-cpu transformers sentencepiece pip
  converter/bin/pip install -q --root-user-action ignore gguf==0.19.0
  if ! HF_HUB_DISABLE_TELEMETRY=1 converter/bin/hf download "$repository" --quiet --local-dir "$name" \
    --include '*.safetensors' --include '*.json' --include '*.jinja' --include '*.txt'; then
    printf '\n%s\n' "!!! NO MODEL WAS TESTED: the weights of $repository could not be downloaded. !!!" >&2
    exit 75
  fi
  converter/bin/python converter/bin/convert_hf_to_gguf.py "$name" --outfile "$name.part" --outtype "$type" 2>"$name.log" ||
    { tail "$name.log" >&2; exit 1; }
  mv "$name.part" "$name.gguf"
  rm -r "$name"
}
convert minilm sentence-transformers/all-MiniLM-L6-v2 f16
convert smollm3 HuggingFaceTB/SmolLM3-3B q8_0

# Transformers.js, and the model that it runs. Its install script would only download CUDA's libraries.
if [ ! -e transformers/done ]; then
  mkdir -p transformers
  npm install --silent --prefix transformers --ignore-scripts @huggingface/transformers@4
  (cd transformers && node --input-type=module --eval '
    import { pipeline } from "@huggingface/transformers";
    await pipeline("feature-extraction", "Xenova/all-MiniLM-L6-v2", { cache_dir: "models", dtype: "fp32" });') || {
    printf '\n%s\n' "!!! NO MODEL WAS TESTED: the ONNX weights of MiniLM could not be downloaded. !!!" >&2
    exit 75
  }
  touch transformers/done
fi
