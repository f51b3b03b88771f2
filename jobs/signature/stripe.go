package signature

import (
	"encoding/hex"
	"net/http"
	"strings"

	"github.com/go-faster/jx"
)

const stripeHeader = "Stripe-Signature"

// stripe sends "t=SECONDS,v1=HEX,v1=HEX", and signs "SECONDS.BODY". The key is the whole secret, with its "whsec_".
var stripe = Scheme{Header: stripeHeader, key: plainKey, claim: stripeClaim, encode: hex.EncodeToString, open: openStripe}

func stripeClaim(header http.Header) (c claim, err error) {
	seconds := ""
	for part := range strings.SplitSeq(strings.Join(header[stripeHeader], ","), ",") {
		switch name, value, _ := strings.Cut(strings.TrimSpace(part), "="); name {
		case "t":
			seconds = value
		case "v1":
			c.signatures = append(c.signatures, value)
		}
	}
	c.prefix = seconds + "."
	c.signedAt, err = parseSeconds(seconds)
	return c, err
}

// openStripe takes the event's own id from the body. Each attempt has a new signature, and may count other pending webhooks.
func openStripe(_ http.Header, body []byte) Event {
	event := Event{Body: body}
	// A body that is malformed is refused when its tuples are read, with the place of the mistake.
	_ = jx.DecodeBytes(body).ObjBytes(func(d *jx.Decoder, key []byte) (err error) {
		if string(key) != "id" || d.Next() != jx.String {
			return d.Skip()
		}
		event.ID, err = d.Str()
		return err
	})
	return event
}
