package cli

import "testing"

func TestRetrySaysWhatBecameOfEachLetter(t *testing.T) {
	sh := newShell(t)
	sh.write("bill.yaml", `
name: bill
sources:
  prices: {key: [sku], fields: {sku: text}}
  usage: {fields: {sku: text, n: int}}
streams:
  billed:
    from: usage
    steps:
      - state_query: {state: prices, key: [sku], values: {known: sku}, required: true}
      - persistent_aggregate: {state: billed, values: {n: sum(n)}}
views: {shares: select 1 / n as share from usage}
`)
	sh.write("usage.json", `{"sku": "a", "n": 70} {"sku": "b", "n": 0}`)
	sh.write("prices.json", `{"sku": "a"}`)
	sh.ok("apply bill.yaml")
	sh.ok("push bill usage usage.json --wait")
	sh.ok("push bill prices prices.json")
	sh.ok("retry bill --dry-run", "would retry 2 dead letters", "cannot retry 1 of views.shares (expression): a view")
	sh.ok("retry bill --from-batch 2", "retried 0 dead letters")
	sh.ok("retry bill --code missing --to-batch 1", "retried 2 dead letters", "that made 1 new dead letter")
	sh.ok("get bill billed", "70")
	sh.ok("dead-letters bill", "retried", "yes")
	sh.ok("retry bill --to-batch 1 --json", `"retried":0,"already_retried":2,"not_retried":1`)
	sh.fails("retry bill --to-batch 0", "from 1 up")
	sh.ok("pause bill")
	sh.fails("retry bill --timeout 10ms", "the retries are stored", "tine status bill")
}
