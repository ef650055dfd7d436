# Installs the systems that `npm run compare` runs beside Holdfast, each in .cache/peers/NAME, from
# scripts/compare/NAME/requirements.txt. With arguments, it installs only those systems.
source .ci/python.sh
for peer_pins in scripts/compare/*/requirements.txt; do
  peer=$(basename "$(dirname "$peer_pins")")
  [ $# = 0 ] || [[ " $* " == *" $peer "* ]] || continue
  python_version=3.11 python_env "peers/$peer" $(cat "$peer_pins")
done

# Neurosurfer 2.0.0 was published without the module of its `data` tool, and cannot be imported until one is there.
for peer_core in .cache/peers/neurosurfer/lib/*/site-packages/neurosurfer/registry/core; do
  [ -d "$peer_core" ] && mkdir -p "$peer_core/data" || continue
  printf '%s\n' 'from neurosurfer.tools.base import Tool' 'class DataTool(Tool): name, call = "data", None' \
    >"$peer_core/data/data_tool.py"
done
