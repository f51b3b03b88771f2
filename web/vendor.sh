#!/bin/sh
# Copies what the console loads out of node_modules, with the licences. The import map in index.html names the modules.
set -eu
cd "$(dirname "$0")"
rm -rf console/third_party

# take PACKAGE FILE...
take() {
  package=$1 && shift
  mkdir -p "console/third_party/${package#*/}"
  for file in LICENSE "$@"; do
    cp "node_modules/$package/$file" "console/third_party/${package#*/}/"
  done
}

take preact dist/preact.mjs hooks/dist/hooks.mjs
take htm dist/htm.mjs
take @dagrejs/dagre dist/dagre.esm.js dist/dagre.esm.js.LEGAL.txt
take @dagrejs/graphlib # which dagre has bundled
take uplot dist/uPlot.esm.js dist/uPlot.min.css
take @fontsource-variable/inter files/inter-latin-wght-normal.woff2
take @fontsource-variable/jetbrains-mono files/jetbrains-mono-latin-wght-normal.woff2
