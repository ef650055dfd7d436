# Puts otel-tui on the PATH: the OpenTelemetry Collector's OTLP receiver, with a screen that shows what it has taken.
otlp_home="$PWD/.cache/otel"
[ -x "$otlp_home/bin/otel-tui" ] || micromamba create -y -q -p "$otlp_home" -c conda-forge otel-tui
export PATH="$PATH:$otlp_home/bin"
