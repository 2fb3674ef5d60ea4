#!/usr/bin/env bash
# Installs what is missing for each named purpose: build, test, tpu, gpu, front, lint, sanitize,
# reference, optimum, manual or bench.
# System packages come from apt, as root or through sudo. Everything else goes into .deps/.
set -euo pipefail
cd "$(dirname "$0")/.."
deps=.deps

system_packages() {
  local missing=() sudo=()
  if ! command -v dpkg-query >/dev/null; then
    echo "note: this system has no apt; it needs the equivalents of: $*" >&2
    return
  fi
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || sudo=(sudo)
  echo "installing ${missing[*]}"
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# The packages of scripts/requirements/NAME.txt, in the environment .deps/FOLDER or NAME.
python_environment() {
  local folder=$deps/${2:-$1} wanted
  local stamp=$folder/.installed${2:+-$1}
  wanted=$(cat scripts/requirements/{test,"$1"}.txt)
  [[ $(cat "$stamp" 2>/dev/null) != "$wanted" ]] || return 0
  echo "installing the Python packages for '$1'"
  python3 -m venv "$folder"
  "$folder/bin/pip" install --quiet --no-compile -r "scripts/requirements/$1.txt"
  echo "$wanted" >"$stamp"
}

# Unpacks the files that match PATTERN, from the wheel NAME==VERSION, into .deps/FOLDER or NAME.
wheel() {
  local name=$1 version=$2 pattern=$3 folder=$deps/${4:-$1}
  [[ $(cat "$folder/.installed" 2>/dev/null) != "$version" ]] || return 0
  echo "fetching $name $version"
  [[ -x $deps/pip/bin/pip ]] || python3 -m venv "$deps/pip"
  rm -rf "$folder"
  "$deps/pip/bin/pip" download --quiet --no-deps --only-binary :all: --python-version 3.11 \
    --dest "$folder" "$name==$version"
  unzip -q "$folder"/*.whl "$pattern" -d "$folder"
  rm "$folder"/*.whl
  echo "$version" >"$folder/.installed"
}

# Installs these packages, without what they depend on, into .deps/FOLDER.
packages() {
  local folder=$deps/$1
  shift
  [[ $(cat "$folder/.installed" 2>/dev/null) != "$*" ]] || return 0
  echo "fetching $*"
  [[ -x $deps/pip/bin/pip ]] || python3 -m venv "$deps/pip"
  rm -rf "$folder"
  "$deps/pip/bin/pip" install --quiet --no-deps --no-compile --only-binary :all: \
    --python-version 3.12 --target "$folder" "$@"
  echo "$*" >"$folder/.installed"
}

for purpose in "$@"; do
  case $purpose in
    build)
      system_packages ca-certificates ccache cmake g++ ninja-build pkg-config python3-venv unzip \
        libarchive-dev libbz2-dev libcli11-dev libcurl4-openssl-dev libfmt-dev libgmock-dev \
        libgtest-dev libhwy-dev libjemalloc-dev liblzma-dev libopenmpi-dev libpcre2-dev \
        libssl-dev libutf8proc-dev libxxhash-dev libyaml-cpp-dev libzstd-dev nettle-dev \
        nlohmann-json3-dev unicode-data zlib1g-dev
      wheel xla-cpu-pjrt 0.0.1 'xla_plugins/*'
      # For XLA's FFI headers. Kernels built with those of 0.10 are not found by this plugin.
      wheel jaxlib 0.8.1 'jaxlib/include/xla/ffi/api/*'
      ;;
    test)
      system_packages iproute2 openmpi-bin openssl zsh
      python_environment test
      ;;
    tpu)
      wheel libtpu 0.0.17 'libtpu/libtpu.so' libtpu-0.0.17 # Kaggle's.
      wheel libtpu 0.0.55 'libtpu/libtpu.so' libtpu-0.0.55
      ;;
    gpu) # Compilers, which need no GPU. Kaggle and Colab have the first plugin.
      packages cuda12 jax-cuda12-pjrt==0.7.2 nvidia-cuda-{nvcc-cu12==12.9.86,nvrtc-cu12==12.6.77}
      packages cuda13 jax-cuda13-pjrt==0.11.2 nvidia-{cuda-nvcc,nvvm}==13.0.88
      ;;
    lint)
      system_packages clang-format clang-tidy-22 # It passes over the libraries' headers.
      python_environment lint
      ;;
    sanitize) system_packages clang libclang-rt-dev llvm ;; # llvm names the lines in a report.
    front | reference) python_environment "$purpose" ;;
    optimum) # It needs transformers 4. These go before the reference's packages, and use the rest.
      packages optimum optimum==2.1.0 optimum-onnx==0.1.0 transformers==4.57.6 tokenizers==0.22.2 \
        huggingface_hub==0.36.2 requests==2.34.2 urllib3==2.8.1 certifi==2026.10.19.post1 \
        charset-normalizer==3.5.3
      ;;
    manual)
      system_packages chromium fonts-dejavu-core
      python_environment manual reference
      ;;
    bench) python_environment bench reference ;; # So that PyTorch is installed once.
    *)
      echo "error: unknown purpose '$purpose'; choose from build, test, tpu, gpu, front, lint, sanitize, reference, optimum, manual, bench" >&2
      exit 2
      ;;
  esac
done
