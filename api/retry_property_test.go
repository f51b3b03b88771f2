package api_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"testing"

	"github.com/tine-stream/tine/api/wire"
)

// Each tuple's n is a power of two of its own, and every price is 1. So the total says which tuples have counted, and a tuple
// that counts twice or never cannot be hidden by another.
func TestEveryTupleCountsOnceAfterAnyRetriesUpdatesAndRebuilds(t *testing.T) {
	versions := []string{
		billing, billingMended,
		edited(billing, "{item: sku}", "{item: lower(sku)}"),
		edited(billingMended, "- dedupe", "- filter: n > 0\n      - dedupe"),
	}
	final := edited(billingMended, "{item: sku}", "{item: lower(sku)}")
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			c, random, tuples := newBillClient(t, billing), rand.New(rand.NewPCG(seed, 4)), 0
			pick := func(texts ...string) string { return texts[random.IntN(len(texts))] }
			for range 25 {
				switch random.IntN(9) {
				case 0, 1, 2:
					body := ""
					for range 2 {
						body += fmt.Sprintf(`{"id": %d, "sku": %q, "n": %d, "per": %s}`, tuples, pick("a", "b", "c", "A"), 1<<tuples, pick("0", "1"))
						tuples++
					}
					c.push("usage", body)
				case 3:
					c.push("prices", fmt.Sprintf(`{"sku": %q, "price": 1}`, pick("a", "b")))
				case 4, 5, 6:
					c.post(billPath+"/dead-letters/retry?wait=true&"+pick("", "code=missing", "code=expression", "to_batch=8"), "").is(http.StatusOK)
				case 7:
					c.apply("", pick(versions...))
				case 8:
					c.apply("?discard=true&rebuild=true", pick(versions...))
				}
			}
			c.apply("", final)
			c.push("prices", `{"sku": "a", "price": 1} {"sku": "b", "price": 1} {"sku": "c", "price": 1}`)
			if receipt := decode[wire.RetryReceipt](c.post(billPath+"/dead-letters/retry?wait=true", "")); *receipt.DeadLetters != 0 {
				t.Errorf("got %+v", receipt)
			}
			c.total("seen", tuples)
			c.total("billed", 1<<tuples-1)
		})
	}
}
