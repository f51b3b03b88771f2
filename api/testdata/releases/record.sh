#!/usr/bin/env bash
# Records a database as a released tine writes it, and what that release answers when it goes on from there.
# Run it in the release's folder: ../record.sh PATH_OF_TINE URL_OF_AN_EMPTY_DATABASE
# It needs curl, psql and pg_dump. TestADatabaseOfEachReleaseOpensAndGoesOn reads what it writes.
set -euo pipefail
tine=$1 database=$2 server=http://127.0.0.1:18413 folder=$(mktemp -d)
export TINE_TOKEN=admin-token-of-the-recording
cp load.csv "$folder"
touch -d @1600000000 "$folder/load.csv"

call() { curl --silent --show-error --fail-with-body -H "Authorization: Bearer $TINE_TOKEN" -H 'Content-Type: application/json' -X "$1" "$server$2" ${3:+--data-binary "$3"}; }
start() {
  "$tine" serve --database-url "$database" --listen "${server#http://}" --load-from "$folder" 2>/dev/null &
  pid=$!
  until call GET /readyz >/dev/null 2>&1; do sleep 0.1; done
}
trap 'kill $pid; rm -r "$folder"' EXIT

start
while read -r method path body; do call "$method" "$path" "$body" >/dev/null; done <before.txt
call POST /v1/tokens '{"name": "reader", "scopes": ["read"], "topology": "kinds"}' >token.json
call GET '/v1/topologies/kinds/outputs/changes?limit=1' >page.json
call POST /v1/topologies/updated/sources/in/loads "{\"path\": \"$folder\"}" >/dev/null
until call GET /v1/topologies/updated/loads | grep -q '"status":"done"'; do sleep 0.1; done

# A reader keeps the rebuild from its switch, so that the dump has one under way.
psql --quiet "$database" -c 'BEGIN' -c 'SELECT FROM tine_rebuilt.totals' -c 'SELECT pg_sleep(4)' >/dev/null &
reader=$!
sleep 1
call PUT '/v1/topologies/rebuilt?rebuild=true' @rebuilt2.yaml >/dev/null
sleep 1
kill -KILL $pid
wait $reader
pg_dump --inserts --no-owner --no-privileges "$database" | sed -e '/^\\/d' -e '/^--/d' -e '/^$/d' -e "s|$folder|LOAD_FOLDER|g" | gzip -9n >database.sql.gz

start
while read -r method path body; do
  answer=$(call "$method" "$path" "$body")
  if [ "$method" = GET ]; then echo "$answer"; fi
done <after.txt >answers.ndjson
