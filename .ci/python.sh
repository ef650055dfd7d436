# Makes Python environments under .cache. The first has the oldest Python that the host supports, and uv, which fills them all.
python_home="$PWD/.cache/python"
[ -x "$python_home/bin/pip" ] || micromamba create -y -q -p "$python_home" -c conda-forge python=3.10 pip
[ -x "$python_home/bin/uv" ] || "$python_home/bin/pip" install -q uv==0.14.0

# python_env NAME PIN... makes .cache/NAME unless it exists, with Python $python_version or 3.12, and installs those packages in it.
python_env() {
  local home="$PWD/.cache/$1"
  shift
  [ "$(cat "$home/pins" 2>/dev/null)" = "$*" ] && return
  [ -x "$home/bin/python" ] || micromamba create -y -q -p "$home" -c conda-forge "python=${python_version:-3.12}" pip
  # uv does not read pip's settings.
  local index="${PIP_INDEX_URL:-$("$python_home/bin/pip" config get global.index-url 2>/dev/null || true)}"
  "$python_home/bin/uv" pip install -q --python "$home/bin/python" ${index:+--default-index "$index"} "$@" && echo "$*" >"$home/pins"
}

