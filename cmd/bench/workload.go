package main

import "strings"

// A workload is one job, written as a topology and, if it has a baseline, as the hand-made service would do it.
// Each has the source "in", and the state "totals" with a count "n".
type workload struct {
	name     string
	topology string
	generate func() input
	perPush  int
	tuples   int // pushed to tine, at scale 1
	clients  int
	// baselineClients is the count at which the baseline ran fastest.
	baselineClients int
	group           func(e *event, add func(key string, amount float64))
	// windowsPerTuple is set if the job has windows, which are closed before the counts are checked.
	windowsPerTuple int64
}

func eventSource(amountType string) string {
	return `
sources:
  in:
    fields: {id: int, ts: int, user_id: text, country: text, product: text, status: text, amount: ` + amountType + `, source: text}
streams:`
}

const (
	keepOK = `
  totals:
    from: in
    steps:
      - filter: status = 'ok'`
	totalsByProduct = `
      - group_by: [country, product]` + totals
	totalsByUser = `
      - group_by: [user_id]` + totals
	totals = `
      - persistent_aggregate:
          state: totals
          values: {n: count(*), total: sum(amount), largest: max(amount)}`

	totalsAsView = `
views:
  totals: |
    select country, product, count(*) as n, sum(amount) as total, max(amount) as largest
    from "in" where status = 'ok' group by country, product`

	matchOK = `
  totals:
    from: in
    steps:
      - filter: status = 'ok' and product ~ '^product-[0-9]+$'`
	lookUpProduct = `
      - state_query: {state: totals, key: [country, product], values: {before: n}}
      - filter: coalesce(before, 0) >= 0`
	joinOnID = `
  what: {from: in, steps: [{project: [id, country, product]}]}
  how: {from: in, steps: [{filter: status = 'ok'}, {project: [id, amount]}]}
  totals:
    join: [{from: what, key: [id]}, {from: how, key: [id]}]
    steps:`
	writeOutput = `
      - output: kept`
)

func wordCount(split string) string {
	return `
sources:
  in:
    fields: {sentence: text}
streams:
  totals:
    from: in
    steps:
      - explode: {word: "` + split + `"}
      - group_by: [word]
      - persistent_aggregate:
          state: totals
          values: {n: count(*)}`
}

var (
	floatEvents    = eventSource("float")
	wordsWorkload  = workload{"words", wordCount("string_to_array(sentence, ' ')"), sentences, 1000, 10_000_000, 16, 4, byWord, 0}
	eventsWorkload = workload{"events", floatEvents + keepOK + totalsByProduct, events, 1000, 10_000_000, 16, 4, byProduct, 0}
	usersWorkload  = workload{"users", floatEvents + keepOK + totalsByUser, events, 1000, 10_000_000, 16, 16, byUser, 0}
	singleWorkload = workload{"single", eventsWorkload.topology, events, 1, 200_000, 64, 64, byProduct, 0}
)

var workloads = []workload{
	wordsWorkload,
	eventsWorkload,
	usersWorkload,
	singleWorkload,

	// Each of these changes one thing in events or words, and is compared with that.
	variant("view", strings.TrimSuffix(floatEvents, "\nstreams:")+totalsAsView, events),
	variant("decimal", eventSource("decimal")+keepOK+totalsByProduct, events),
	variant("csv", eventsWorkload.topology, csvEvents),
	variant("regex", floatEvents+matchOK+totalsByProduct, events),
	variant("lookup", floatEvents+keepOK+lookUpProduct+totalsByProduct, events),
	variant("join", floatEvents+joinOnID+totalsByProduct, events),
	variant("output", floatEvents+keepOK+writeOutput+totalsByProduct, events),
	variant("parallel", eventsWorkload.topology+"\n      - parallelism_hint: 4", events),
	variant("split", wordCount("regexp_split_to_array(lower(sentence), '[^a-z]+')"), sentences),
	windowed("tumbling", "country, product", "size: 1m", 1),
	windowed("sliding", "country, product", "size: 1h, slide: 1m", 60),
	windowed("sessions", "user_id", "gap: 1d", 1), // about a million, all open until the end
}

// windowed is events in windows, whose counts go into the state. A minute has 8,571 events, and the lateness
// covers a push that some 250 others overtake.
func windowed(name, key, form string, windowsPerTuple int64) workload {
	const tuples = 6_000_000
	rising := func() input { return eventsAs(jsonEvent, tuples, randomUser(1_000_000)) }
	w := variant(name, strings.Replace(floatEvents, "ts: int", "ts: {type: timestamp, format: unix_ms}", 1)+keepOK+`
      - group_by: [`+key+`]
      - window: {`+form+`, time: ts, lateness: 30m, values: {n: count(*), total: sum(amount), largest: max(amount)}}
      - persistent_aggregate: {state: totals, values: {n: sum(n), total: sum(total), largest: max(largest)}}`, rising)
	w.tuples, w.windowsPerTuple = tuples, windowsPerTuple
	return w
}

func variant(name, topology string, generate func() input) workload {
	return workload{name: name, topology: topology, generate: generate, perPush: 1000, tuples: 10_000_000, clients: 16}
}
