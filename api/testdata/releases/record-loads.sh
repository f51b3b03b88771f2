#!/usr/bin/env bash
# Records a database in which a released tine was killed in the middle of two loads, each into a paused job: a local one
# has appended the first batch of its file, and one on Spark has appended results that are still staged.
# Run it in the recording's folder: ../record-loads.sh PATH_OF_TINE URL_OF_AN_EMPTY_DATABASE URL_OF_SPARK
# It needs curl and pg_dump. TestTheUnfinishedLoadsOfAReleaseGoOn reads what it writes, and makes the same files.
set -euo pipefail
tine=$1 database=$2 spark=$3 server=http://127.0.0.1:18413 folder=$(mktemp -d)
printf 'k,n\na,1\nb,2\nb,3\nb,x\n' >"$folder/short.csv"
{ echo k,n,padding; for _ in $(seq 6000); do printf 'a,1,%01000d\n' 0; done; } >"$folder/long.csv"
touch -d @1600000000 "$folder"/*

call() { curl --silent --show-error --fail-with-body -H 'Content-Type: application/json' -X "$1" "$server$2" ${3:+--data-binary "$3"}; }
await() { until call GET "$1" 2>/dev/null | grep -q "$2"; do sleep 0.1; done; }

# The backlog's limit stops a load after its first batch.
"$tine" serve --database-url "$database" --listen "${server#http://}" --load-from "$folder" --spark-url "$spark" --max-backlog 2 2>/dev/null &
pid=$!
trap 'rm -r "$folder"' EXIT
await /readyz .
for job in local spark; do
  call PUT /v1/topologies/$job @totals.yaml >/dev/null
  call POST /v1/topologies/$job/job/pause >/dev/null
done
call POST /v1/topologies/local/sources/in/loads "{\"path\": \"$folder/long.csv\"}" >/dev/null
call POST /v1/topologies/spark/sources/in/loads "{\"path\": \"$folder/short.csv\", \"engine\": \"spark\"}" >/dev/null
await /v1/topologies/local/loads '"batch_id":1'
await /v1/topologies/spark/loads '"status":"done"'
kill -KILL $pid
pg_dump --inserts --no-owner --no-privileges "$database" | sed -e '/^\\/d' -e '/^--/d' -e '/^$/d' -e "s|$folder|LOAD_FOLDER|g" | gzip -9n >database.sql.gz
