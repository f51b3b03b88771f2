#!/usr/bin/env bash
# Records a database in which an earlier tine has taken one topology and one push: the folder's YAML file, and its push.json.
# Run it in that folder: ../record-push.sh PATH_OF_TINE URL_OF_AN_EMPTY_DATABASE
set -euo pipefail
tine=$1 database=$2 server=http://127.0.0.1:18415

call() { curl --silent --show-error --fail-with-body -H 'Content-Type: application/json' -X "$1" "$server$2" ${3:+--data-binary "$3"} >/dev/null; }
"$tine" serve --database-url "$database" --listen "${server#http://}" 2>/dev/null &
pid=$!
trap 'kill $pid' EXIT
until call GET /readyz 2>/dev/null; do sleep 0.1; done

name=$(basename ./*.yaml .yaml)
call PUT "/v1/topologies/$name" "@$name.yaml"
call POST "/v1/topologies/$name/sources?wait=true" @push.json
trap - EXIT
kill $pid
wait $pid
pg_dump --inserts --rows-per-insert 1000 --no-owner --no-privileges "$database" | sed -e '/^\\/d' -e '/^--/d' -e '/^$/d' | gzip -9n >database.sql.gz
