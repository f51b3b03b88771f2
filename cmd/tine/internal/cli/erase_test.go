package cli

import "testing"

func TestEraseSaysWhatGoesAndWhatRemains(t *testing.T) {
	sh := newShell(t)
	sh.write("bill.yaml", `
name: bill
sources: {usage: {fields: {customer: text, n: int}}}
views:
  billed: select customer, sum(n) as n from usage group by customer
  total: select sum(n) as n from usage
`)
	sh.write("usage.json", `{"customer": "a=b", "n": 70} {"customer": "ann", "n": 1}`)
	sh.ok("apply bill.yaml")
	sh.ok("push bill usage usage.json --wait")
	sh.fails("erase bill customer", "FIELD=VALUE")
	sh.ok("erase bill customer=a=b --dry-run", "would remove 1 tuple in the log of the source usage", "the state total has no field customer")
	sh.ok("erase bill customer=a=b", "removed 1 row of the state billed")
	sh.ok("erase bill customer=a=b", "nothing that is stored has this customer")
	sh.ok("get bill total", "71")
	sh.ok("erasures bill", "batch 2, by customer", "done", "removed 1 tuple")
	sh.ok("pause bill")
	sh.fails("erase bill customer=ann --timeout 10ms", "is not done", "tine erasures bill")
}
