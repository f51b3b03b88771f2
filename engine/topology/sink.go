package topology

import "cmp"

// DeadLetters is the Sink.From that stands for a job's dead letters.
const DeadLetters = "dead-letters"

const (
	defaultMaxItems = 100
	largestMaxItems = 100_000
)

// Sink carries a feed to a place outside.
type Sink struct {
	// From is an output, or DeadLetters.
	From    Name
	Webhook Connector
	// MaxItems is the most items in one request.
	MaxItems int
}

func (s *Sink) form() Form {
	const maxItemsDoc = "The most items in one request. The default is 100."
	var inWebhook int
	return Object(
		Required("from", "The output to deliver, or dead-letters.", Reference(&s.From)),
		Required("webhook", "Posts the items to a URL.", s.Webhook.form("The server's connection that has the URL and the secret.",
			Optional("max_items", maxItemsDoc, Count(&inWebhook, largestMaxItems)))),
		Optional("max_items", maxItemsDoc, Count(&s.MaxItems, largestMaxItems)),
	).Then(func(r *Reader, v *Value) {
		if s.MaxItems != 0 && inWebhook != 0 {
			r.Report(v.Get("max_items"), "max_items is given both on the sink and in its webhook; keep one")
		}
		s.MaxItems, s.Webhook.Settings = cmp.Or(s.MaxItems, inWebhook, defaultMaxItems), string(r.json(v))
	})
}
